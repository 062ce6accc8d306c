#include "solver/reuse.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

#include "solver/ir/footprint.hpp"
#include "support/cache.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"
#include "support/process.hpp"

namespace jitcheck::solver {
namespace {

constexpr const char* kAnswersFile = "answers.json";
constexpr std::size_t kKeptForARule = 16;
// To read more would cost a run more than they save it, so the file then starts afresh.
constexpr std::size_t kMostKeptAnswers = 40'000;

// A full cache must not cost the result.
void write_if_there_is_room(const fs::path& file, const std::string& text) try {
  write_checksummed_file(file, text);
} catch (const SystemError&) {
  return;
}

// These name fields one by one, so that a new one cannot be forgotten.
std::string describe_features(const bpf::TreeFeatures& features) {
  const auto& [opcodes, flags, refused, inlined, limit, empty_slot_counts, stack_limit, frame_limit,
               argument_limit, least_private_stack, numbering] = features;
  const auto& [auxiliary, parameters, tail_call, barrier, probed, probed_signed, arena,
               arena_signed, arena_atomic, this_cpu] = numbering;
  std::string text = std::format("{} {} {} {} {}", opcodes.to_string(), flags, inlined.to_string(),
                                 limit, empty_slot_counts);
  text += std::format(
      " {} {} {} {} {}", stack_limit, frame_limit, argument_limit, least_private_stack,
      join(std::array<int, 10>{auxiliary, parameters, tail_call, barrier, probed, probed_signed,
                               arena, arena_signed, arena_atomic, this_cpu},
           " "));
  for (const auto& forms : refused) {
    text += '\n';
    for (const bpf::Form* form : forms) text += form->name + " ";
  }
  return text;
}

std::string describe_conventions(const Conventions& conventions) {
  const auto& [registers, scratch, frame_registers, features, facts, markers, tail_call_words] =
      conventions;
  std::string text = std::format("{} {} {}\n{}\n", scratch, frame_registers, tail_call_words,
                                 describe_features(features));
  for (const std::optional<unsigned>& holder : registers)
    text += std::format("{} ", holder.value_or(~0U));
  for (const auto& [instruction, word] : markers)
    text += std::format("\n{} {}", instruction.imm, word);
  // The names of the features are pointers here, and describe_features() has covered them.
  return text.append(reinterpret_cast<const char*>(&facts), offsetof(jitcheck_facts, features));
}

// Other results have messages with line numbers, which an edit would make stale.
bool is_worth_keeping(const RuleResult& result) {
  return result.record.status <= RuleRecord::Status::refuted && result.record.doubt.empty() &&
         std::ranges::all_of(result.refutations,
                             [](const Refutation& each) { return each.test_case.has_value(); });
}

std::vector<fs::path> latest_first(const fs::path& directory) {
  std::vector<std::pair<fs::file_time_type, fs::path>> dated;
  std::error_code raced;
  for (const auto& entry : fs::directory_iterator(directory, raced)) {
    if (entry.path().extension() == ".json")
      dated.emplace_back(entry.last_write_time(raced), entry.path());
  }
  std::ranges::sort(dated, std::greater());
  std::vector<fs::path> files(dated.size());
  std::ranges::transform(dated, files.begin(), [](const auto& each) { return each.second; });
  return files;
}

}  // namespace

bool runs_same_code(const ProofContext& context, const ProofContext& other) {
  const ir::Footprint footprint = footprint_in(context.jit);
  return digest_of_code(context.jit, footprint) == digest_of_code(other.jit, footprint) &&
         digest_of_data(context.jit) == digest_of_data(other.jit);
}

EarlierResults::EarlierResults(const ProofContext& context, const ProofLimits& limits)
    : context_(context),
      may_recall_(limits.may_reuse && limits.queries.empty()),
      result_buckets_(open_buckets(
          "proofs",
          std::format("{} {} {} {}", get_program_digest(), limits.time.count(),
                      digest_of_data(context.jit), describe_conventions(context.conventions)))),
      answer_buckets_(open_buckets("answers", get_program_digest())) {}

// The file of each partition includes those of the partitions before it.
Answers EarlierResults::answers() const {
  Answers answers;
  for (const fs::path& bucket : answer_buckets_ | std::views::reverse) {
    if (!may_recall_ || answers.size() != 0) break;
    answers.merge(read_checksummed_file(bucket / kAnswersFile).value_or(""));
  }
  return answers;
}

void EarlierResults::keep(const Answers& answers) const {
  if (!may_recall_) return;
  write_if_there_is_room(answer_buckets_.back() / kAnswersFile,
                         answers.size() <= kMostKeptAnswers ? answers.serialize_all() : "");
}

std::optional<RuleResult> EarlierResults::recall(const Rule& rule) const {
  if (!may_recall_) return std::nullopt;
  const Stopwatch clock;
  std::vector<fs::path> files;
  for (const fs::path& bucket : result_buckets_ | std::views::reverse)
    files.append_range(latest_first(bucket / digest(rule.name)) | std::views::as_rvalue);
  for (const fs::path& file : files) {
    const auto text = read_checksummed_file(file);
    if (!text) continue;
    const auto kept = nlohmann::json::parse(*text);
    const auto footprint = kept.at("footprint").get<ir::Footprint>();
    if (digest_of_code(context_.jit, footprint) != file.stem()) continue;
    RuleResult result = deserialize(kept.at("result"));
    // A counterexample runs more of the JIT than its rule does, so it must be tried again.
    if (!std::ranges::all_of(result.refutations, [&](Refutation& each) {
          const auto shared = context_.huge_refusals.find(each.huge_refusal);
          if (shared == context_.huge_refusals.end())
            return each.test_case && case_fails(*each.test_case, context_.oracle);
          each.test_case = shared->second;
          return true;
        }))
      continue;
    retrace(context_.jit, footprint);
    result.record.is_reused = true;
    result.record.seconds = clock.elapsed().count();
    return result;
  }
  return std::nullopt;
}

void EarlierResults::keep(const RuleResult& result) const {
  if (!is_worth_keeping(result)) return;
  const ir::Footprint footprint = footprint_in(context_.jit);
  const fs::path directory = result_buckets_.back() / digest(result.record.name);
  write_if_there_is_room(
      directory / (digest_of_code(context_.jit, footprint) + ".json"),
      nlohmann::json{{"footprint", footprint}, {"result", serialize(result)}}.dump());
  const std::vector<fs::path> files = latest_first(directory);
  std::error_code raced;
  for (std::size_t index = kKeptForARule; index < files.size(); ++index)
    fs::remove(files[index], raced);
}

}  // namespace jitcheck::solver
