
#include <algorithm>
#include <ranges>

#include "bpf/case/parser.hpp"
#include "check/check.hpp"
#include "check/confinement.hpp"
#include "check/journaled_command.hpp"
#include "support/format.hpp"
#include "support/interrupt.hpp"
#include "support/progress.hpp"

namespace jitcheck::check {
namespace {

class SeriesCheck {
 public:
  explicit SeriesCheck(const Options& options)
      : options_(options), series_(read_series_and_confine(options)) {}

  Report run() && {
    for (const Series::Step& step : series_.steps) {
      if (InterruptWatch::was_interrupted() || (options_.fail_fast && !broken_.empty())) break;
      say(std::format("commit {} of {}: {}", commits_.size() + 1, series_.steps.size(), step.name));
      try {
        check_step(step);
      } catch (const Interrupted& interrupted) {
        commits_.back() = {step.name, CommitRecord::Status::not_checked, interrupted.what()};
        gaps_.emplace_back(interrupted.what());
      }
    }
    if (commits_.size() != series_.steps.size())
      gaps_.push_back(counted(series_.steps.size() - commits_.size(), "commit") + " not tried");
    record_series_outcome();
    report_.gaps = std::move(gaps_);
    // What one commit breaks counts even if a later one mends it.
    std::erase_if(report_.findings, [](const FindingRecord& each) { return each.is_new(); });
    report_.findings.append_range(broken_ | std::views::as_rvalue);
    sort_findings(report_.findings);
    report_.commits = std::move(commits_);
    if (report_.fuzzing || total_.programs != 0) report_.fuzzing = total_;
    return std::move(report_);
  }

 private:
  // The journal has only the last commit's run, but `report` must not be better than the verdict.
  void record_series_outcome() const {
    journal::Journal journal(get_output_directory(options_));
    journal::FailureRecord failure{.unmet = report_.unmet};
    for (const CommitRecord& commit : commits_) {
      if (commit.status == CommitRecord::Status::error && failure.error.empty())
        failure.error = commit.name + " does not build";
      for (const std::string& id : commit.broke) {
        if (bug_with(report_.findings, id) == nullptr)
          failure.unmet.push_back(
              std::format("{} causes {}, which a later commit hides", commit.name, id));
      }
    }
    for (const std::string& gap : gaps_) journal.add(journal::GapRecord{gap});
    if (!failure.error.empty() || !failure.unmet.empty()) journal.add(failure, Durability::on_disk);
  }

  void check_step(const Series::Step& step) {
    mark_results_as_superseded(options_);
    CommitRecord& commit = commits_.emplace_back(CommitRecord{step.name});
    // A series that does not build is a result, but other bad input ends the command.
    try {
      builds_.emplace_back(host::Build(step.sources, series_.machines.options[0]));
    } catch (const InputError& error) {
      builds_.emplace_back();
      commit = {step.name, CommitRecord::Status::error, error.what()};
      gaps_.push_back(step.name + " does not build");
      return;
    }
    Options options = options_;
    if (&step != &series_.steps.back()) options.expected_fixed.clear();
    Run run(options, series_, step, Journaling::on);
    const bool has_changed = checked_.insert(run.trees().tree.whole_identity()).second;
    take(check_tree(run, has_changed), commit);
  }

  void take(Report report, CommitRecord& commit) {
    for (const std::string& gap : report.gaps) {
      if (std::ranges::contains(gaps_, gap)) continue;
      gaps_.push_back(gap);
      commit = {commit.name, CommitRecord::Status::not_checked, gap};
    }
    for (const FindingRecord& finding : report.findings) {
      if (finding.is_new() && !update(finding)) blame(broken_.emplace_back(finding));
    }
    for (const FindingRecord& finding : report.fixed) {
      const bool was_broken = update(finding);
      const bool is_of_base =
          report.review && std::ranges::contains(report.review->fixed, finding.id);
      if ((was_broken || is_of_base) && mended_.insert(finding.id).second)
        commit.fixed.push_back(finding.id);
    }
    if (const auto& done = report.fuzzing) {
      total_ = {done->seed, total_.programs + done->programs, total_.executions + done->executions,
                total_.seconds + done->seconds, total_.cpu_seconds + done->cpu_seconds};
    } else {
      report.rules = std::move(report_.rules);
      report.review = std::move(report_.review);
      report.coverage = std::move(report_.coverage);
    }
    report_ = std::move(report);
  }

  // Refreshes the record of a finding that an earlier commit brought in, whose case file moves when
  // it is fixed. Returns false for any other finding.
  bool update(const FindingRecord& finding) {
    const auto same = std::ranges::find_if(broken_, [&](const FindingRecord& each) {
      return bug_with({finding}, each.id) != nullptr;
    });
    if (same != broken_.end()) *same = finding;
    return same != broken_.end();
  }

  // Fuzzing may meet a bug some commits after the one that brought it.
  void blame(const FindingRecord& finding) {
    std::size_t first = commits_.size() - 1;
    if (!finding.case_path.empty()) {
      const bpf::Case test_case = bpf::read_case(finding.case_path);
      for (std::size_t index = first; index-- > 0;) {
        if (!builds_[index]) continue;
        oracle::Oracle oracle(*builds_[index]);
        const auto divergence = oracle.check(oracle.prepare(test_case));
        if (!divergence || divergence->signature() != test_case.fails) break;
        first = index;
      }
    }
    commits_[first].status = CommitRecord::Status::fail;
    commits_[first].broke.push_back(finding.id);
  }

  const Options& options_;
  Series series_;
  std::vector<CommitRecord> commits_;
  std::vector<std::optional<host::Build>> builds_;
  std::set<std::string> checked_, mended_;
  std::vector<FindingRecord> broken_;
  std::vector<std::string> gaps_;
  FuzzRecord total_;
  Report report_{series_.name};
};

}  // namespace

Report check_each(const Options& options) { return SeriesCheck(options).run(); }

}  // namespace jitcheck::check
