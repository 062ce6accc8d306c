#include "fuzz/campaign.hpp"

#include <algorithm>
#include <thread>

#include "bpf/case/parser.hpp"
#include "fuzz/corpus.hpp"
#include "fuzz/coverage.hpp"
#include "fuzz/worker_pool.hpp"
#include "reports/model/coverage.hpp"
#include "support/interrupt.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"

namespace jitcheck::fuzz {
namespace {

constexpr Seconds kPause{0.05};

class Campaign {
 public:
  Campaign(const Plan& plan, triage::FindingStore& store) : plan_(plan), store_(store) {}

  void run() {
    take_over_inbox();
    if (!store_.is_closed()) pool_.start();
    if (plan_.other_work) plan_.other_work([&] { return look_in(); });
    limit_ = plan_.time ? std::optional(elapsed() + *plan_.time) : std::nullopt;
    while (pool_.is_at_work()) {
      std::this_thread::sleep_for(kPause);
      look_after();
      show_progress();
    }
    clear_status();
    fs::remove_all(pool_.inbox());

    next_coverage_ = {};
    record_progress();
    if (pool_.deadly_cases() == 0) return;
    journal_.add(journal::GapRecord{
        std::format("workers die on {} in {}", counted(pool_.deadly_cases(), "case"),
                    (plan_.out / journal::kUncheckedDirectory).string())});
  }

 private:
  [[nodiscard]] Seconds elapsed() const { return elapsed_; }

  void look_after() {
    last_look_ = {};
    if (!clock_ && pool_.is_fuzzing()) clock_.emplace();
    if (clock_) elapsed_ = clock_->elapsed();
    if (acknowledge_interrupt() || (clock_ && limit_ && elapsed() >= *limit_) || is_enough())
      pool_.ask_to_stop();
    pool_.look_after(kPause);
    read_inbox();
    if (store_.is_closed()) pool_.kill_all();
    if (elapsed() >= next_record_) record_progress();
  }

  // From the other work. Returns whether that is to go on.
  bool look_in() {
    if (pool_.is_at_work() && last_look_.elapsed() >= kPause) look_after();
    return !store_.is_closed() && !InterruptWatch::was_interrupted();
  }

  // The answer takes a look at all coverage, so it is not asked for at each pause.
  bool is_enough() {
    constexpr std::uint64_t kTestsBetweenQuestions = 1000;
    const Effort effort = pool_.effort();
    if (!plan_.is_enough || effort.tests < next_question_) return false;
    next_question_ = effort.tests + kTestsBetweenQuestions;
    return plan_.is_enough(effort);
  }

  // What the workers of a run that was killed had posted. The tree may have changed since.
  void take_over_inbox() {
    for (const fs::path& path : files_below(pool_.inbox())) {
      try {
        if (path.extension() == ".case") store_.try_case(bpf::read_case(path));
      } catch (const InputError& torn) {
        say(torn.what());
      }
      fs::remove(path);
    }
  }

  void read_inbox() {
    for (const fs::path& path : files_below(pool_.inbox(), {".case"})) {
      if (store_.is_closed()) return;
      // The case is read back from its text, to be sure that `run` can repeat the failure.
      const bpf::Case test_case = bpf::read_case(path);
      const auto failure = examine(oracle_, test_case);
      if (!failure) throw ToolError("a worker's finding does not repeat:\n{}", read_file(path));
      store_.add(test_case, *failure, false);
      fs::remove(path);
    }
  }

  // Progress is recorded less often as time goes on, so that weeks of fuzzing make a small journal.
  void record_progress() {
    const auto coverage = measure_coverage(oracle_.jit().build(), libraries_);
    const CoverageSummary summary = summarize(coverage);
    ProgressRecord progress = pool_.progress();
    progress.seconds = elapsed().count();
    progress.lines_reached = summary.lines.reached;
    progress.branches_reached = summary.branches.reached;
    progress.corpus_files = corpus_files(plan_.out / journal::kCorpusDirectory).size();
    journal_.add(progress);
    next_record_ = elapsed() + std::clamp(elapsed() / 20, Seconds(1), Seconds(60));
    if (elapsed() < next_coverage_) return;
    next_coverage_ = elapsed() + std::min(elapsed() * 4, Seconds(3600));
    const auto& known = journal_.now().coverage;
    auto united = known ? unite(coverage, *known) : coverage;
    if (!known || journal::encode(united) != journal::encode(*known))
      journal_.add(std::move(united));
  }

  void show_progress() const {
    if (!clock_) return show_status("replaying the corpus");
    const std::uint64_t programs = pool_.progress().programs;
    const auto [fresh, known] = store_.tally();
    show_status(std::format(
        "fuzzing {:.0f}{} s: {} programs ({:.0f}/s), findings: {} new, {} known", elapsed().count(),
        plan_.time && !plan_.is_enough ? std::format(" of {:.0f}", plan_.time->count()) : "",
        programs, static_cast<double>(programs) / (elapsed() + kPause).count(), fresh, known));
  }

  const Plan& plan_;
  triage::FindingStore& store_;
  oracle::Oracle& oracle_ = store_.oracle();
  journal::Journal& journal_ = store_.journal();
  std::vector<const host::Library*> libraries_ = load_libraries(oracle_.jit(), plan_.machines);
  WorkerPool pool_{plan_, oracle_, store_.triage(), journal_};
  std::optional<Stopwatch> clock_;  // from the end of the replay
  Stopwatch last_look_;
  std::optional<Seconds> limit_;
  std::uint64_t next_question_ = 0;
  Seconds elapsed_{}, next_record_{1}, next_coverage_{1};
};

}  // namespace

void run_campaign(const Plan& plan, triage::FindingStore& store) { Campaign(plan, store).run(); }

}  // namespace jitcheck::fuzz
