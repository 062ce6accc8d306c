// Starts and watches the worker processes of a campaign.
#pragma once

#include <map>

#include "fuzz/plan.hpp"
#include "fuzz/worker.hpp"
#include "reports/journal/journal.hpp"
#include "support/children.hpp"
#include "support/mapping.hpp"

namespace jitcheck::fuzz {

// Keeps a worker at each job until that is done, and replaces one that dies or hangs.
class WorkerPool {
 public:
  WorkerPool(const Plan& plan, oracle::Oracle& oracle, triage::Triage& triage,
             journal::Journal& journal);

  void start();
  // To be called after each short `pause`. Throws InputError if a worker cannot go on.
  void look_after(Seconds pause);
  // Each worker first finishes its case.
  void ask_to_stop() { state_.stop = true; }
  void kill_all();

  [[nodiscard]] bool is_at_work() const { return !slots_.empty(); }
  // Whether a worker has been through the corpus.
  [[nodiscard]] bool is_fuzzing() const;
  // The workers' totals. The caller adds the time and the coverage.
  [[nodiscard]] ProgressRecord progress() const;
  [[nodiscard]] Effort effort() const;
  [[nodiscard]] const fs::path& inbox() const { return inbox_; }
  // How many cases killed every worker that ran them.
  [[nodiscard]] std::size_t deadly_cases() const { return deadly_cases_; }

 private:
  struct Slot {
    unsigned job = 0;
    unsigned victims = 0;  // workers that died on the case that it first runs
    std::uint64_t first_test = 0, last_test = 0;
    Seconds stalled{};
    bool is_stopped = false;  // by a signal
  };

  void spawn(unsigned job, unsigned victims);
  void replace(const Slot& slot, int status);
  [[noreturn]] void give_up(const SharedState::Job& job) const;
  [[nodiscard]] fs::path save_case_of(const SharedState::Job& job) const;
  void set_aside(const SharedState::Job& job);

  const Plan& plan_;
  oracle::Oracle& oracle_;
  triage::Triage& triage_;
  journal::Journal& journal_;
  Mapping shared_{sizeof(SharedState), Mapping::Kind::shared_with_children};
  SharedState& state_ = *reinterpret_cast<SharedState*>(shared_.data());
  fs::path inbox_ = plan_.out / "inbox";
  fs::path corpus_ = plan_.out / journal::kCorpusDirectory;
  fs::path logs_ = plan_.out / "logs";
  std::map<pid_t, Slot> slots_;
  std::uint64_t spawned_ = 0;
  double cpu_of_ended_ = 0;
  std::size_t deadly_cases_ = 0, early_deaths_ = 0;
  Children children_;
};

}  // namespace jitcheck::fuzz
