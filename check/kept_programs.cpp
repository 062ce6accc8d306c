#include "check/kept_programs.hpp"

#include "check/exercise.hpp"
#include "fuzz/corpus.hpp"
#include "generators/build.hpp"
#include "generators/vary.hpp"
#include "solver/pool.hpp"
#include "solver/programs/program.hpp"
#include "support/progress.hpp"

namespace jitcheck::check {
namespace {

// Bounded by count, so that a run repeats exactly.
constexpr std::size_t kVariantsOfAnExample = 200, kMostExamples = 200;
constexpr std::size_t kMostProvedSlots = 60'000, kLargestProvedCase = 2000;

// The recipes come by their digests, so the first ones are a fair sample.
std::vector<bpf::Case> kept_cases(Run& run) {
  const generators::InstructionSet instructions(run.oracle().layout().features,
                                                run.trees().machines);
  std::vector<bpf::Case> cases;
  std::size_t slots = 0;
  for (const generators::Recipe& recipe : kept_recipes(run)) {
    bpf::Case kept = build_case(recipe, instructions);
    if (kept.attachments || kept.slot_count() > kLargestProvedCase) continue;
    slots += kept.slot_count();
    if (slots > kMostProvedSlots) break;
    // The prover has learned the conventions of one build.
    kept.machine.options.reset();
    kept.machine.failing_allocation = 0;
    cases.push_back(std::move(kept));
  }
  return cases;
}

}  // namespace

std::vector<generators::Recipe> kept_recipes(const Run& run) {
  const fs::path corpus = run.out() / journal::kCorpusDirectory;
  if (!fs::exists(corpus)) return {};
  std::vector<fs::path> files = fuzz::corpus_files(corpus);
  std::ranges::sort(files);
  std::vector<generators::Recipe> recipes;
  for (const fs::path& file : files) {
    const std::string bytes = read_file(file);
    recipes.push_back(generators::from_bytes(
        {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}));
  }
  return recipes;
}

void fuzz_examples(Run& run, const std::vector<bpf::Case>& examples) {
  const generators::InstructionSet instructions(run.oracle().layout().features,
                                                run.trees().machines);
  Random random(run.journal().now().run.seed);
  const auto try_if_valid = [&](const bpf::Case& test_case) {
    try {
      run.store().try_case(test_case);
    } catch (const bpf::InvalidCase&) {
      return;
    }
  };
  std::size_t left = examples.empty() ? 0 : count_lines_not_run(run);
  for (const bpf::Case& example :
       std::span(examples).first(std::min(examples.size(), kMostExamples))) {
    if (left == 0) return;
    try_if_valid(example);
    if (const std::size_t before = std::exchange(left, count_lines_not_run(run)); left == before)
      continue;
    say("a rule has given the fuzzer a program that reaches a changed line");
    for (std::size_t count = 0; count < kVariantsOfAnExample; ++count)
      try_if_valid(vary(example, random, instructions));
  }
}

void prove_kept_programs(Run& run, const Proofs& proofs) {
  if (run.store().is_closed() || !fs::exists(run.out() / journal::kCorpusDirectory)) return;
  const std::vector<bpf::Case> cases = kept_cases(run);
  say(std::format("proving {} that the fuzzer has kept", counted(cases.size(), "program")));
  std::vector<solver::Rule> shares;
  for (unsigned job = 0; job < run.options().jobs; ++job) {
    std::vector<bpf::Case> share;
    for (std::size_t index = job; index < cases.size(); index += run.options().jobs)
      share.push_back(cases[index]);
    shares.push_back(solver::rule_for_pieces("kept programs", std::move(share)));
  }
  const auto add_gap = [&](const std::string& text) {
    run.journal().add(journal::GapRecord{"a program that the fuzzer has kept is not proved: " +
                                         replace_all(text, "\n", "; ")});
  };
  prove_rules(shares, solver::context_for(run.trees().tree, run.oracle()),
              {limits_for(run.options()).time}, run.options().jobs,
              [&](const solver::RuleResult& result) {
                if (!result.record.doubt.empty()) add_gap(result.record.doubt);
                for (const solver::Refutation& each : result.refutations) {
                  if (each.test_case) run.store().try_case(*each.test_case);
                  // The rule's finding then stands for the same fault in a program.
                  if (!each.test_case && !proofs.has_found(each)) add_gap(each.values);
                }
                return !run.store().is_closed();
              });
}

}  // namespace jitcheck::check
