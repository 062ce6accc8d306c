#include "check/input.hpp"

#include "bpf/case/editing.hpp"
#include "bpf/case/parser.hpp"
#include "bpf/import/packet.hpp"
#include "check/corpus.hpp"
#include "generators/build.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"

namespace jitcheck::check {

namespace {

std::optional<bpf::Bytes> read_own_input(const std::string& file) {
  return file.empty() ? std::nullopt : std::optional(importers::read_packet_file(file));
}

// A case's first region is its packet if it has a type of program, and else what r1 points to.
bpf::Case with_own_input(bpf::Case test_case, const importers::OwnInput& own) {
  const std::optional<bpf::Bytes>& given = own.packet ? own.packet : own.context;
  if (!given) return test_case;
  if (test_case.attachments) throw bpf::InvalidCase(0, "a case with attachments takes no input");
  if (own.context && (own.packet || test_case.machine.program_type != bpf::ProgramType::none))
    throw bpf::InvalidCase(
        0, "--context: this case has only its first region to set; give --packet alone");
  keep_only_input(test_case, 0);
  test_case.regions[0].bytes = *given;
  test_case.inputs[0].expected_result.reset();
  test_case.fails.clear();
  return test_case;
}

}  // namespace

Input::Input(std::string name, const Options& options) : name_(std::move(name)) {
  if (fs::is_directory(name_)) throw InputError("{}: this is a directory; name one case", name_);
  const std::string content = read_file(name_);
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(content.data()), content.size());
  // libFuzzer also tries an empty input, and names what it saves KIND-SHA1.
  const std::string file = fs::path(name_).filename();
  const bool is_artifact =
      file.starts_with("crash-") || file.starts_with("timeout-") || file.starts_with("oom-");
  if (generators::is_recipe(bytes) || (is_artifact && bytes.size() <= 1))
    recipe_ = generators::from_bytes(bytes);
  const importers::OwnInput own{read_own_input(options.packet), read_own_input(options.context)};
  if (recipe_ && (own.packet || own.context))
    throw InputError("{}: a file of the fuzzer takes no --packet or --context", name_);
  try {
    if (recipe_) return;
    programs_ = importers::is_case(content)
                    ? std::vector<importers::Imported>{{.test_case = with_own_input(
                                                            bpf::parse_case(content), own)}}
                    : importers::import(content, {options.program, options.stack_depths,
                                                  options.seed.value_or(0), true, own});
  } catch (const bpf::InvalidCase& invalid) {
    throw InputError("{}", invalid.in_file(name_));
  } catch (const TooManyLines& error) {
    throw InputError("{}: {}", name_, error.what());
  }
}

bool Input::asks_for_verifier() const {
  return recipe_ || std::ranges::any_of(programs_, [](const importers::Imported& each) {
           return !each.test_case.attachments && (each.test_case.needs_verifier() ||
                                                  each.test_case.machine.way == bpf::Way::verifier);
         });
}

std::vector<NamedCase> Input::cases_for(Run& run) const {
  const bpf::TreeFeatures& features = run.oracle().layout().features;
  if (recipe_)
    return {
        {name_, build_case(*recipe_, generators::InstructionSet(features, run.trees().machines))}};
  std::vector<NamedCase> cases;
  for (const importers::Imported& each : programs_) {
    const std::string name = each.program.empty() ? name_ : name_ + ":" + each.program;
    cases.push_back({name, each.test_case, each.reason_to_skip});
    if (each.reason_to_skip) continue;
    try {
      interpret(each.test_case, features);
    } catch (const bpf::InvalidCase& invalid) {
      throw InputError("{}", invalid.in_file(name));
    }
    if (!each.format.empty())
      run.report().imports.push_back(
          {name, each.format, each.total, each.reached, each.test_case.inputs.size(), each.notes});
  }
  return cases;
}

bpf::Case Input::case_for(Run& run) const {
  if (programs_.size() > 1) {
    std::vector<std::string> names;
    names.reserve(programs_.size());
    for (const importers::Imported& each : programs_) names.push_back(each.program);
    throw InputError("{}: name one of its programs with --program: {}", name_, join(names, ", "));
  }
  NamedCase only = std::move(cases_for(run)[0]);
  if (only.reason_to_skip) throw InputError("{}: {}", only.name, *only.reason_to_skip);
  return std::move(only.test_case);
}

std::vector<Input> read_seeds(const Options& options) {
  std::vector<Input> seeds;
  if (options.seeds.empty()) return seeds;
  const auto cases = case_files_below(options.seeds);
  for (const fs::path& file : files_below(options.seeds)) {
    try {
      seeds.emplace_back(file, options);
    } catch (const InputError& error) {
      if (std::ranges::binary_search(cases, file)) throw;
      say(std::format("not a seed: {}", error.what()));
    }
  }
  if (seeds.empty())
    throw InputError("{}: there is no case or program in this directory", options.seeds);
  return seeds;
}

std::vector<bpf::Case> cases_in(const std::vector<Input>& seeds, Run& run) {
  std::vector<bpf::Case> cases;
  for (const Input& seed : seeds) {
    for (NamedCase& each : seed.cases_for(run)) {
      if (each.reason_to_skip)
        say(std::format("not a seed: {}: {}", each.name, *each.reason_to_skip));
      if (!each.reason_to_skip) cases.push_back(std::move(each.test_case));
    }
  }
  return cases;
}

}  // namespace jitcheck::check
