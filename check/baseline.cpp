#include "check/baseline.hpp"

#include <algorithm>

#include "bpf/case/case.hpp"
#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "check/directories.hpp"
#include "reports/journal/journal.hpp"
#include "reports/journal/summary.hpp"
#include "support/format.hpp"

namespace jitcheck::check {
namespace {

void accept(const FindingRecord& finding, const std::string& note, const Report& known,
            const fs::path& directory) {
  if (finding.case_path.empty()) {
    std::string text = std::format("{}{}{}\n", note, kRulesHeader, finding.rule);
    for (const RuleRecord& rule : known.rules.value()) {
      if (rule.name != finding.rule && std::ranges::contains(rule.findings, finding.id))
        text += rule.name + "\n";
    }
    return write_file(directory / (finding.id + kRuleExtension), text, Durability::on_disk);
  }
  bpf::Case test_case = bpf::read_case(finding.case_path);
  test_case.note = note;
  write_file(directory / (finding.id + ".case"), print_case(test_case), Durability::on_disk);
}

FindingRecord read_stored_finding(const fs::path& file) {
  return {.id = file.stem(), .case_path = file, .message = bpf::read_case(file).note};
}

// `run`, `suite` and `prove FILE` store their findings' cases without writing the journal.
void add_unjournaled_findings(const fs::path& out, std::vector<FindingRecord>& findings) {
  const fs::path directory = out / journal::kFindingsDirectory;
  if (!fs::exists(directory)) return;
  for (const fs::path& file : files_below(directory, {".case"})) {
    if (file.parent_path() != directory || bug_with(findings, file.stem()) != nullptr) continue;
    FindingRecord& finding = findings.emplace_back(read_stored_finding(file));
    if (const fs::path others = fs::path(file).replace_extension(".also"); fs::exists(others)) {
      for (const fs::path& other : files_below(others, {".case"}))
        finding.others.push_back(read_stored_finding(other));
    }
  }
}

}  // namespace

Report accept_finding(const Options& options) {
  const fs::path out = get_output_directory(options);
  const bool has_only_cases =
      fs::exists(out / journal::kFindingsDirectory) && !fs::exists(out / journal::kJournalFile);
  Report known = has_only_cases ? Report{} : journal::report_on(out, {});
  add_unjournaled_findings(out, known.findings);
  const FindingRecord* bug = bug_with(known.findings, lower_case(trim(options.id)));
  if (bug == nullptr) {
    std::vector<std::string> ids;
    ids.reserve(known.findings.size());
    for (const FindingRecord& each : known.findings) ids.push_back(each.id);
    throw InputError("{}: there is no open finding {}. There are: {}", out.string(),
                     excerpt(options.id), ids.empty() ? "none" : listed(ids, 20));
  }
  const std::string note(trim(options.note).empty() ? bug->message
                                                    : trim(normalize_text(options.note)));
  const fs::path directory = get_accepted_directory(options, out);
  for (const FindingRecord& other : bug->others) accept(other, note, known, directory);
  accept(*bug, note, known, directory);
  Report report{known.kernel, known.commit, {*bug}};
  report.findings[0].novelty = Novelty::in_baseline;
  report.findings[0].note = note;
  report.conclusion = std::format("accepted {} into {}", bug->id, directory.string());
  return report;
}

}  // namespace jitcheck::check
