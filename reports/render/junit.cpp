#include "reports/render/junit.hpp"

#include <map>

#include "reports/render/finding_text.hpp"
#include "reports/render/markup.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

struct JunitTest {
  std::string name;
  std::string element;  // "failure", "error" or "skipped"; empty for a pass
  std::string message, text;
  double seconds = 0;
};

JunitTest test_for(const RuleRecord& rule, const Report& report) {
  if (rule.status == RuleRecord::Status::proved)
    return {.name = rule.name, .seconds = rule.seconds};
  const bool is_new = std::ranges::any_of(rule.findings, [&](const std::string& id) {
    const FindingRecord* bug = bug_with(report.findings, id);
    return bug != nullptr && bug->is_new();
  });
  if (!is_new && (rule.status != RuleRecord::Status::refuted || !rule.doubt.empty()))
    return {rule.name, "error", std::format("{}: {}", name_of(rule.status), rule.doubt), "",
            rule.seconds};
  return {rule.name, is_new ? "failure" : "skipped",
          std::format("{} {}", is_new ? "refuted by" : "proved apart from the known",
                      join(rule.findings, ", ")),
          "", rule.seconds};
}

std::string attributes_for(const std::vector<JunitTest>& tests) {
  const auto count = [&](const char* element) {
    return std::ranges::count(tests, element, &JunitTest::element);
  };
  return std::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests.size(),
                     count("failure"), count("error"), count("skipped"));
}

std::string print_suite(const std::string& name, const std::vector<JunitTest>& tests) {
  std::string text = std::format("  <testsuite name=\"{}\" {}>\n", name, attributes_for(tests));
  for (const JunitTest& test : tests) {
    text += std::format(R"(    <testcase classname="jitcheck.{}" name="{}" time="{:.3f}">)", name,
                        escaped(test.name), test.seconds);
    if (!test.element.empty())
      text += std::format(R"(<{0} message="{1}">{2}</{0}>)", test.element, escaped(test.message),
                          escaped(test.text));
    text += "</testcase>\n";
  }
  return text + "  </testsuite>\n";
}

}  // namespace

std::string as_junit(const Report& report) {
  std::map<std::string, std::vector<JunitTest>> suites;
  for (const FindingRecord& finding : report.findings) {
    suites["findings"].push_back({finding.id, finding.is_new() ? "failure" : "skipped",
                                  headline(finding), print_details(finding, report, true)});
  }
  for (const FindingRecord& finding : report.fixed) suites["findings"].push_back({finding.id});
  for (const RuleRecord& rule : report.rules.value_or(std::vector<RuleRecord>{}))
    suites["proofs"].push_back(test_for(rule, report));
  for (const std::string& gap : report.gaps)
    suites["not-checked"].push_back({gap, "error", "NOT CHECKED: " + gap});
  for (const std::string& unmet : report.unmet)
    suites["expectations"].push_back({unmet, "failure", unmet});
  for (const std::string& error : report.run_errors)
    suites["errors"].push_back({"run", "error", error.substr(0, error.find('\n')), error});
  if (report.fuzzing && report.fuzzing->programs != 0 && report.run_errors.empty() &&
      report.verdict.outcome != ExitStatus::failure)
    suites["fuzzing"].push_back({.name = "nothing new", .seconds = report.fuzzing->seconds});
  std::string body;
  std::vector<JunitTest> all;
  for (const auto& [name, tests] : suites) {
    body += print_suite(name, tests);
    all.append_range(tests);
  }
  return std::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"jitcheck on {}\" "
      "{}>\n{}</testsuites>\n",
      escaped(report.kernel), attributes_for(all), body);
}

}  // namespace jitcheck::reports
