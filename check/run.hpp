// The state that one command works with: its trees, its findings and its journal.
#pragma once

#include <memory>

#include "check/confinement.hpp"
#include "check/directories.hpp"
#include "check/trees.hpp"
#include "fuzz/plan.hpp"
#include "triage/finding_store.hpp"

namespace jitcheck::check {

// With a journal, a command owns its output directory and goes on from the runs before it.
enum class Journaling : std::uint8_t { off, on };

// What the commands share: the trees, loaded, and the findings so far.
class Run {
 public:
  explicit Run(const Options& options, Journaling journaling = Journaling::off,
               oracle::Ways ways = oracle::Ways::all)
      : Run(options, read_series_and_confine(options), journaling, ways) {}
  Run(const Options& options, const Series& series, const Series::Step& step, Journaling journaling,
      oracle::Ways ways = oracle::Ways::all);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Trees& trees() const { return trees_; }
  [[nodiscard]] const Baseline& baseline() const { return baseline_; }
  [[nodiscard]] const fs::path& out() const { return out_; }
  [[nodiscard]] oracle::Oracle& oracle() { return oracle_; }
  // Null if there is no base.
  [[nodiscard]] oracle::Oracle* base_oracle() const { return base_.get(); }
  [[nodiscard]] triage::Triage& triage() { return triage_; }
  [[nodiscard]] triage::FindingStore& store() { return *store_; }
  [[nodiscard]] journal::Journal& journal() { return journal_; }
  [[nodiscard]] Report& report() { return report_; }

  // Notes what jitcheck cannot check in this tree, and runs the findings of earlier runs and the
  // programs that the layout was learned from.
  void open_campaign(bool runs_all_options);
  // Empty until then, and without a base.
  [[nodiscard]] const change::Change& change() const { return change_; }
  // Notes that these were not checked, but for those that the user has waived.
  void add_gaps(const std::string& reason, const change::NamesByFile& names);
  void add_caveat(std::string text);
  // It first runs the seeds as they are.
  void fuzz(const fuzz::Plan& plan);
  // As the options have it, and steered to the change.
  [[nodiscard]] fuzz::Plan plan_fuzzing(std::vector<bpf::Case> seeds);

  // Of a finding that the store does not keep.
  [[nodiscard]] FindingRecord record(triage::Finding finding, const fs::path& case_path);
  // The options that name this tree, as shell text.
  [[nodiscard]] const std::string& tree_options() const { return tree_options_; }

  // Calls `work`, then finish(). If a signal ends `work` early, the report has a gap.
  Report run_to_verdict(const std::function<void()>& work);
  Report finish();

 private:
  Run(const Options& options, const Series& series, Journaling journaling, oracle::Ways ways)
      : Run(options, series, series.steps.back(), journaling, ways) {}

  void account_for_change(bool runs_all_options);
  void search_briefly();

  const Options& options_;
  std::string tree_options_;
  fs::path out_;
  // These two come first: bad input and a directory in use should not wait for a build.
  Baseline baseline_;
  journal::Journal journal_;
  Trees trees_;
  oracle::Oracle oracle_;
  std::unique_ptr<oracle::Oracle> base_;
  triage::Triage triage_;
  std::unique_ptr<triage::FindingStore> store_;
  change::Change change_;
  Report report_;
};

}  // namespace jitcheck::check
