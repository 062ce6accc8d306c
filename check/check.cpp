#include "check/check.hpp"

#include <ranges>

#include "bpf/case/parser.hpp"
#include "check/attachments.hpp"
#include "check/corpus.hpp"
#include "check/exercise.hpp"
#include "check/input.hpp"
#include "check/kept_programs.hpp"
#include "check/proofs.hpp"
#include "check/review.hpp"
#include "check/verifiers.hpp"
#include "generators/far_jumps.hpp"
#include "oracle/compare/self_test.hpp"
#include "support/interrupt.hpp"
#include "support/progress.hpp"

namespace jitcheck::check {
namespace {

using GoesOn = fuzz::Plan::GoesOn;

constexpr Seconds kDefaultFuzzTime{60};

// The stages that every commit of a series gets.
void run_stored_cases(Run& run) {
  expect_fixed(run);
  const std::size_t corruptions = run_self_test(run.oracle());
  say(corruptions != 0
          ? std::format("self-test: all {} corruptions of emitted code were seen", corruptions)
          : "self-test: its program fails even uncorrupted");
  run.open_campaign(true);
  run.store().try_case(oracle::self_test_case());
  for (const fs::path& file : stored_cases()) run.store().try_case(bpf::read_case(file));
}

void run_far_jumps(Run& run, const GoesOn& goes_on) {
  std::vector<bpf::Case> cases = generators::far_jumps(run.oracle().layout().features);
  cases.append_range(generators::overestimated_branches() | std::views::as_rvalue);
  for (const bpf::Case& test_case : cases) {
    if (goes_on()) run.store().try_case(test_case);
  }
}

class TreeCheck {
 public:
  explicit TreeCheck(Run& run) : run_(run) {}

  void search_and_review() {
    fuzz::Plan plan = run_.plan_fuzzing(cases_in(seeds_, run_));
    // A run with a limit gets the cores to itself, and one with a count must repeat exactly.
    if (is_limited_ || run_.store().is_closed()) {
      run_side_stages([&] {
        throw_if_interrupted();
        return !run_.store().is_closed();
      });
    } else {
      plan.time = kDefaultFuzzTime;
      plan.is_enough = StoppingRule(run_, proved_locations_);
      plan.other_work = [this](const GoesOn& goes_on) { run_side_stages(goes_on); };
    }
    run_.fuzz(plan);
    if (InterruptWatch::was_interrupted()) throw Interrupted();
    const FuzzRecord& fuzzing = run_.report().fuzzing.value();
    if (is_limited_ && Seconds(fuzzing.seconds) < kDefaultFuzzTime && !run_.store().is_closed())
      run_.add_caveat("fuzzing was limited to " + counted(fuzzing.programs, "program"));
    fuzz_examples(run_, proofs_.examples());
    // It relies on the rules to account for a known bug that no run can show.
    if (options_.rules.empty() && options_.shard.count == 1) prove_kept_programs(run_, proofs_);
    review_.finish(proved_locations_);
  }

 private:
  // The stages that run beside the fuzzer, or before it. Each stops once `goes_on` returns false.
  void run_side_stages(const GoesOn& goes_on) {
    if (goes_on()) require_acceptance(run_);
    sweep_attachments(run_, goes_on);
    // A check that is limited by count is meant to be short.
    if (!options_.runs) run_far_jumps(run_, goes_on);
    // Proofs can use every core by themselves, so they come last. A first finding must not wait.
    if (!is_limited_ && !options_.fail_fast) review_.compare_with_base(goes_on);
    proved_locations_ = proofs_.run(goes_on);
  }

  Run& run_;
  const Options& options_ = run_.options();
  bool is_limited_ = options_.time || options_.runs;
  // These two validate their options, before any stage runs.
  std::vector<Input> seeds_ = read_seeds(options_);
  Proofs proofs_{run_};
  Review review_{run_};
  std::set<std::string> proved_locations_;
};

}  // namespace

Report check_tree(Run& run, bool is_thorough) {
  return run.run_to_verdict([&] {
    TreeCheck check(run);
    run_stored_cases(run);
    if (is_thorough) check.search_and_review();
  });
}

}  // namespace jitcheck::check
