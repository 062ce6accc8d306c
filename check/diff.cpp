#include "check/diff.hpp"

#include <ranges>

#include "check/code_diff.hpp"
#include "check/corpus.hpp"
#include "check/input.hpp"
#include "fuzz/corpus.hpp"
#include "generators/attachments.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "reports/render/diff.hpp"

namespace jitcheck::check {
namespace {

constexpr std::size_t kSampleSize = 500;
constexpr std::size_t kLongestSampled = 2000;  // in slots

using NamedCases = std::vector<NamedCase>;

// The stored cases, and then the campaign's corpus or else generated programs.
NamedCases sample(Run& run) {
  auto files = stored_cases();
  const fs::path corpus = run.out() / journal::kCorpusDirectory;
  if (fs::exists(corpus)) files.append_range(fuzz::corpus_files(corpus));
  // libFuzzer also keeps an empty input, which makes no program worth comparing.
  std::erase_if(
      files, [](const fs::path& file) { return fs::file_size(file) < sizeof(generators::Gene); });
  files.resize(std::min(files.size(), kSampleSize));
  NamedCases cases;
  for (const fs::path& file : files)
    cases.push_back({file, Input(file, run.options()).case_for(run)});
  const generators::InstructionSet instructions(run.base_oracle()->layout().features,
                                                run.trees().machines);
  for (Random random(0); cases.size() < kSampleSize;)
    cases.push_back({std::format("generated {}", cases.size()),
                     build_case(random.one_in(8) ? generators::generate_attachments(random)
                                                 : generators::generate(random),
                                instructions)});
  std::erase_if(cases,
                [](const auto& each) { return each.test_case.slot_count() > kLongestSampled; });
  return cases;
}

}  // namespace

Report diff_trees(const Options& options) {
  std::vector<Input> inputs;
  for (const fs::path& file : find_cases(options.files)) inputs.emplace_back(file, options);
  Run run(options, Journaling::off, oracle::Ways::direct_only);
  if (run.base_oracle() == nullptr)
    throw InputError(
        "there is no base that builds to compare with; give --patch, --plant or --base");
  NamedCases cases = inputs.empty() ? sample(run) : NamedCases{};
  for (const Input& input : inputs)
    cases.append_range(input.cases_for(run) | std::views::as_rvalue);
  Report& report = run.report();
  report.diffs.emplace();
  report.sums_up_diffs = inputs.empty();
  for (const auto& [name, test_case, reason] : cases)
    report.diffs->push_back(reason ? DiffRecord{name, *reason}
                                   : make_diff(name, test_case, *run.base_oracle(), run.oracle()));
  report.conclusion = std::format("{} on {}", reports::sum_up(*report.diffs), report.kernel);
  return run.finish();
}

}  // namespace jitcheck::check
