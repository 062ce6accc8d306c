#include "fuzz/worker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "bpf/case/printer.hpp"
#include "fuzz/corpus.hpp"
#include "support/process.hpp"
#include "triage/blame/diagnose.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv,
                                   int (*test_one)(const std::uint8_t*, std::size_t));

namespace jitcheck::fuzz {
namespace {

using Phase = SharedState::Phase;

// A fresh worker frees what libFuzzer has piled up, and weeds the corpus.
constexpr std::uint64_t kTestsInALife = 1'000'000;
constexpr std::uint64_t kTestsBetweenMeasures = 64;

class Worker {
 public:
  Worker(const Assignment& assignment, oracle::Oracle& oracle, triage::Triage& triage)
      : assignment_(assignment),
        job_(assignment.shared.jobs[assignment.job]),
        oracle_(oracle),
        triage_(triage),
        target_(oracle, assignment.machines, assignment.focus,
                SeenFeatures(assignment.shared.seen_features)) {
    if (assignment.retries) {
      job_.phase = Phase::retrying;
      post_failure(
          target_.test({job_.recipe.data(), job_.recipe_size}, seeds_for(job_, assignment.seeds)));
      job_.phase = Phase::starting;
    }
    if (assignment.job != 0) return;
    pruner_.emplace(assignment.corpus);
    // A feature whose case has left the corpus must count as new again. The replay adds the rest.
    assignment.shared.seen_features.fill(0);
  }

  // False for an input that must not enter the corpus.
  bool test(RecipeBytes bytes) {
    job_.is_fuzzing = Target::has_mutated();
    if (job_.is_fuzzing && pruner_) {
      pruner_.reset();
      cap_corpus(assignment_.corpus);
    }
    leave_if_done();
    job_.recipe_size = std::min(bytes.size(), job_.recipe.size());
    std::copy_n(bytes.begin(), job_.recipe_size, job_.recipe.begin());
    job_.phase = Phase::testing;
    const bool is_mutant = Target::is_given_mutant();
    const Target::Result result = target_.test(bytes, seeds_for(job_, assignment_.seeds));
    if (is_mutant) {
      ++(result.executions != 0 ? job_.programs : job_.not_compiled);
      job_.executions += result.executions;
    } else if (pruner_ && result.may_breed) {
      pruner_->observe(bytes, result.is_kept);
    }
    if (result.divergence) job_.phase = Phase::triaging;
    post_failure(result);
    ++job_.tests;
    return result.is_kept;
  }

 private:
  void leave_if_done() {
    // A JIT that refuses everything must come to an end too.
    const Word count = std::max<Word>(job_.programs, job_.not_compiled);
    if (assignment_.shared.stop ||
        (job_.is_fuzzing && count >= assignment_.runs.value_or(~Word{0})))
      job_.phase = Phase::done;
    const bool leaves = job_.phase == Phase::done || ++age_ > kTestsInALife;
    if (leaves || age_ % kTestsBetweenMeasures == 1) {
      job_.cpu_seconds = cpu_seconds();
      job_.resident_bytes = get_peak_resident_bytes();
      job_.tests_of_focus = target_.steering().fewest_tests();
      target_.share_coverage();
    }
    if (leaves) _exit(0);
  }

  void post_failure(const Target::Result& result) {
    if (!result.divergence) return;
    const auto [finding, is_first] =
        triage_.add(result.test_case, diagnose(oracle_, result.test_case, *result.divergence));
    if (!is_first) return;
    write_file(
        assignment_.inbox / std::format("{:020}-{}.case", job_.tests.load(), assignment_.job),
        print_case(finding.test_case));
  }

  const Assignment& assignment_;
  SharedState::Job& job_;
  oracle::Oracle& oracle_;
  triage::Triage& triage_;
  Target target_;
  std::optional<CorpusPruner> pruner_;
  std::uint64_t age_ = 0;
};

// libFuzzer's callback takes no context.
std::optional<Worker> this_worker;
SharedState::Job* this_job = nullptr;

auto or_give_up(const auto& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(this_job->error.data(), this_job->error.size() - 1);
    _exit(0);
  }
}

void detach_from_terminal(const Assignment& assignment) {
  // The campaign hears Ctrl-C, and lets each worker finish what it has found.
  std::signal(SIGTERM, SIG_IGN);
  const int descriptor = open(assignment.log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  dup2(descriptor, STDOUT_FILENO);
  dup2(descriptor, STDERR_FILENO);
}

}  // namespace

void become_worker(const Assignment& assignment, oracle::Oracle& oracle, triage::Triage& triage) {
  detach_from_terminal(assignment);
  this_job = &assignment.shared.jobs[assignment.job];
  or_give_up([&] { this_worker.emplace(assignment, oracle, triage); });

  // The hosted JIT's own handlers must keep the signals that it can raise, and the campaign watches
  // for hangs.
  std::vector<std::string> arguments{
      "jitcheck",
      "-verbosity=0",
      "-len_control=0",
      "-entropic=0",  // with so many features it took a third of the time
      "-rss_limit_mb=0",
      "-timeout=0",
      "-report_slow_units=100000",
      "-handle_segv=0",
      "-handle_bus=0",
      "-handle_ill=0",
      "-handle_fpe=0",
      "-handle_abrt=0",
      "-handle_int=0",
      "-handle_term=0",
      std::format("-seed={}", assignment.seed),
      std::format("-max_len={}", generators::kMaxRecipeBytes),
      std::format("-reload={}", assignment.shares_corpus ? 10 : 0),
      std::format("-artifact_prefix={}/", assignment.inbox.string()),
      fs::absolute(assignment.corpus)};
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  int count = static_cast<int>(pointers.size());
  char** vector = pointers.data();
  _exit(LLVMFuzzerRunDriver(&count, &vector, [](const std::uint8_t* data, std::size_t size) {
    return or_give_up([&] { return this_worker->test({data, size}); }) ? 0 : -1;
  }));
}

}  // namespace jitcheck::fuzz
