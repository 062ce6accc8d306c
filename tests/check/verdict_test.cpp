#include "check/verdict.hpp"

#include <gtest/gtest.h>

namespace jitcheck::check {
namespace {

FindingRecord make_finding_record(Novelty novelty) {
  return {.id = "mismatch-1", .novelty = novelty};
}

ExitStatus decide_on_cases(std::initializer_list<CaseRecord::Status> statuses,
                           bool is_bisect = false) {
  Report report{.cases = std::vector<CaseRecord>{}, .serves_bisect = is_bisect};
  for (const CaseRecord::Status status : statuses) report.cases->push_back({"name", status});
  return decide(report).exit_status;
}

TEST(Decide, ErrorOverridesFindingWhichOverridesGap) {
  Report report{.kernel = "Linux", .findings = {make_finding_record(Novelty::in_baseline)}};
  EXPECT_EQ(decide(report).line, "PASS: nothing new (1 known) on Linux");
  report.gaps = {"a gap"};
  EXPECT_EQ(decide(report).exit_status, ExitStatus::not_checked);
  report.findings.push_back(make_finding_record(Novelty::is_new));
  EXPECT_EQ(decide(report).line, "FAIL: 1 new finding (1 known) on Linux; also, a gap");
  report.commits = {{{"commit", CommitRecord::Status::error}}};
  EXPECT_EQ(decide(report).exit_status, ExitStatus::error);
}

TEST(Decide, FindingThatFailsAtTheBaseIsNotNew) {
  EXPECT_EQ(decide({.findings = {make_finding_record(Novelty::fails_at_base)}}).exit_status,
            ExitStatus::clean);
}

TEST(Decide, UnmetExpectationFailsWithoutAFinding) {
  EXPECT_EQ(decide({.unmet = {"x.case is not fixed"}}).exit_status, ExitStatus::failure);
}

TEST(Decide, SkippedCasesAloneAreNoPass) {
  using enum CaseRecord::Status;
  EXPECT_EQ(decide_on_cases({skipped}), ExitStatus::not_checked);
  EXPECT_EQ(decide_on_cases({skipped, pass}), ExitStatus::clean);
  EXPECT_EQ(decide_on_cases({pass, fail}), ExitStatus::failure);
  EXPECT_EQ(decide_on_cases({fail, error}), ExitStatus::error);
}

TEST(Decide, BisectSkipsEverythingButPassAndFail) {
  using enum CaseRecord::Status;
  EXPECT_EQ(decide_on_cases({pass}, true), ExitStatus::clean);
  EXPECT_EQ(decide_on_cases({fail}, true), ExitStatus::failure);
  EXPECT_EQ(decide_on_cases({skipped}, true), ExitStatus::bisect_skip);
  EXPECT_EQ(decide_on_cases({error}, true), ExitStatus::bisect_skip);
}

TEST(Decide, ReportExitsWithZeroWhateverTheOutcome) {
  const Verdict verdict =
      decide({.campaign = CampaignRecord{}, .run_errors = {"no space\ndetails"}});
  EXPECT_EQ(verdict.outcome, ExitStatus::error);
  EXPECT_EQ(verdict.exit_status, ExitStatus::clean);
}

TEST(Decide, CaveatsKeepTheStatusAndTheVerdictIsOneLine) {
  const Verdict verdict =
      decide({.kernel = "Linux with a\nPASS.patch", .caveats = {"first", "second"}});
  EXPECT_EQ(verdict.exit_status, ExitStatus::clean);
  EXPECT_EQ(verdict.line, "PASS: nothing new on Linux with a PASS.patch (first; second)");
}

}  // namespace
}  // namespace jitcheck::check
