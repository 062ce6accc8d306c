#include "check/verdict.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::check {
namespace {

using Status = CaseRecord::Status;

ExitStatus outcome_of(const Report& report) {
  if (report.error || !report.run_errors.empty()) return ExitStatus::error;
  if (report.conclusion) return ExitStatus::clean;
  if (report.confirmation) {
    constexpr std::array kStatuses{ExitStatus::clean, ExitStatus::failure, ExitStatus::not_checked};
    return kStatuses[static_cast<std::size_t>(report.confirmation->status)];
  }
  if (report.cases) {
    if (report.count(Status::error) != 0) return ExitStatus::error;
    if (report.count(Status::fail) != 0) return ExitStatus::failure;
    return report.count(Status::pass) != 0 ? ExitStatus::clean : ExitStatus::not_checked;
  }
  if (report.commits &&
      std::ranges::contains(*report.commits, CommitRecord::Status::error, &CommitRecord::status))
    return ExitStatus::error;
  if (!report.unmet.empty() || std::ranges::any_of(report.findings, &FindingRecord::is_new))
    return ExitStatus::failure;
  return report.gaps.empty() ? ExitStatus::clean : ExitStatus::not_checked;
}

std::string sum_up_findings(const Report& report) {
  const std::size_t fresh = std::ranges::count_if(report.findings, &FindingRecord::is_new);
  std::string found = fresh == 0 ? "nothing new" : counted(fresh, "new finding");
  if (report.findings.size() != fresh)
    found += std::format(" ({} known)", report.findings.size() - fresh);
  found += " on " + report.kernel;
  if (const CommitRecord* bad = report.first_bad_commit())
    found += "; the first bad commit is " + bad->name;
  std::vector<std::string> troubles = report.unmet;
  for (const std::string& error : report.run_errors)
    troubles.push_back("a run failed: " + error.substr(0, error.find('\n')));
  const std::size_t shown = report.gaps.size() > kMostGapsInVerdict ? 0 : report.gaps.size();
  troubles.append_range(std::span(report.gaps).first(shown));
  if (shown != report.gaps.size())
    troubles.push_back(std::format("{} gaps, such as: {}", report.gaps.size(), report.gaps[0]));
  if (!troubles.empty()) {
    found = fresh == 0 ? std::format("{}; otherwise {}", join(troubles, "; "), found)
                       : std::format("{}; also, {}", found, join(troubles, "; "));
  }
  return found;
}

std::string line_for(const Report& report, ExitStatus outcome) {
  if (report.error) return *report.error;
  if (report.conclusion) return *report.conclusion;
  if (const auto& answer = report.confirmation) {
    constexpr std::array kAnswers{"NOT REPRODUCED", "REPRODUCED", "REJECTED"};
    return std::format("{} on {}: {}", kAnswers[static_cast<std::size_t>(answer->status)],
                       report.kernel, answer->reason);
  }
  constexpr std::array kWords{"PASS", "FAIL", "ERROR", "NOT CHECKED"};
  const char* word = kWords[static_cast<std::size_t>(outcome)];
  if (!report.cases) return std::format("{}: {}", word, sum_up_findings(report));
  return std::format("{}: {} passed, {} failed, {} skipped, {} on {}", word,
                     report.count(Status::pass), report.count(Status::fail),
                     report.count(Status::skipped), counted(report.count(Status::error), "error"),
                     report.kernel);
}

}  // namespace

Verdict decide(const Report& report) {
  const ExitStatus outcome = outcome_of(report);
  Verdict verdict{outcome, outcome, line_for(report, outcome)};
  if (!report.caveats.empty()) verdict.line += std::format(" ({})", join(report.caveats, "; "));
  // File names and subjects must not start a line that looks like another verdict.
  std::ranges::replace(verdict.line, '\n', ' ');
  // `report` and `merge` have done their job, whatever the directory says.
  if (report.campaign) verdict.exit_status = ExitStatus::clean;
  // git bisect would take 2 and 3 for a bad commit.
  if (report.serves_bisect && outcome > ExitStatus::failure)
    verdict.exit_status = ExitStatus::bisect_skip;
  return verdict;
}

}  // namespace jitcheck::check
