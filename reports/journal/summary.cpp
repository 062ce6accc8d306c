#include "reports/journal/summary.hpp"

#include <algorithm>

#include "arm64/disassembly.hpp"
#include "reports/journal/journal.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace jitcheck::journal {
namespace {

constexpr std::size_t kMostRuleNames = 3;

std::string root_of(const std::map<std::string, Entry>& entries, const Entry& entry) {
  std::vector<std::string> chain{entry.finding.id};
  while (true) {
    const auto next = entries.find(entries.at(chain.back()).part_of);
    if (next == entries.end() || next->second.state != entry.state) return chain.back();
    // Merged directories can list two findings under each other. The smallest id in such a cycle
    // becomes the lead.
    const auto met = std::ranges::find(chain, next->first);
    if (met != chain.end()) return *std::min_element(met, chain.end());
    chain.push_back(next->first);
  }
}

FindingRecord placed_in(const fs::path& directory, const Entry& entry) {
  FindingRecord finding = entry.finding;
  for (Blame& blame : finding.blames)
    blame.assembly = blame.word ? arm64::disassemble(*blame.word) : "";
  if (finding.case_path.empty()) return finding;
  finding.case_path = directory / finding.case_path;
  finding.replay = replay_command(finding.case_path, entry.tree_options);
  return finding;
}

void add_rules(Report& report, const Lineage& all) {
  std::vector<RuleRecord>& rules = report.rules.emplace();
  for (const auto& [name, rule] : all.rules) rules.push_back(rule);
  point_to_findings(rules, report.findings);
  if (auto gap = gap_in(rules)) report.gaps.push_back(std::move(*gap));
  std::vector<std::string> missing;
  std::ranges::copy_if(all.planned_rules, std::back_inserter(missing),
                       [&](const std::string& name) { return !all.rules.contains(name); });
  if (!missing.empty()) {
    report.gaps.push_back(std::format("{} left to another shard or cut off ({})",
                                      counted(missing.size(), "rule"),
                                      listed(missing, kMostRuleNames)));
  }
}

bool is_fuzz(const RunRecord& run) {
  const auto words = split_words(run.command);
  return words.size() > 1 && words[1] == "fuzz";
}

void add_once(std::vector<std::string>& items, const std::string& item) {
  if (!std::ranges::contains(items, item)) items.push_back(item);
}

}  // namespace

void add_caveats(const Lineage& lineage, Report& report) {
  for (const CaveatRecord& caveat : lineage.caveats) {
    add_once(report.caveats, caveat.text);
    for (const std::string& name : caveat.waived) add_once(report.waived, name);
  }
}

std::string replay_command(const fs::path& case_path, const std::string& tree_options) {
  const fs::path path = case_path.string().starts_with('-') ? "." / case_path : case_path;
  return std::format("{} run {} {}", shell_word(program_path().string()), shell_word(path.string()),
                     tree_options);
}

std::vector<FindingRecord> gather(const std::map<std::string, Entry>& entries, Entry::State state,
                                  const fs::path& directory) {
  std::map<std::string, FindingRecord> bugs;
  for (const auto& [id, entry] : entries) {
    if (entry.state != state) continue;
    const std::string root = root_of(entries, entry);
    if (!bugs.contains(root)) bugs[root] = placed_in(directory, entries.at(root));
    if (id != root)
      bugs[root].others.emplace_back(placed_in(directory, entry)).novelty = bugs[root].novelty;
  }
  std::vector<FindingRecord> findings;
  findings.reserve(bugs.size());
  for (auto& [id, finding] : bugs) findings.push_back(std::move(finding));
  sort_findings(findings);
  return findings;
}

void point_to_findings(std::vector<RuleRecord>& rules, const std::vector<FindingRecord>& findings) {
  for (RuleRecord& rule : rules) {
    for (const std::string& id : std::exchange(rule.findings, {})) {
      const FindingRecord* bug = bug_with(findings, id);
      add_once(rule.findings, bug != nullptr ? bug->id : id);
    }
  }
}

std::optional<std::string> gap_in(const std::vector<RuleRecord>& rules) {
  std::vector<std::string> names;
  for (const RuleRecord& rule : rules) {
    if (!rule.doubt.empty() || rule.status > RuleRecord::Status::refuted)
      names.push_back(rule.name);
  }
  if (names.empty()) return std::nullopt;
  return std::format("{} not decided ({})", counted(names.size(), "rule"),
                     listed(names, kMostRuleNames));
}

Report report_on(const fs::path& directory, const std::map<std::string, std::string>& accepted) {
  // `fuzz` has a verdict while it runs. Any other run has none until it has ended.
  const bool is_running = DirectoryLock::is_held_by_another_process(directory);
  History history;
  history.read(journal_in(directory));
  Report report;
  CampaignRecord& campaign =
      report.campaign.emplace(CampaignRecord{history.run_count,
                                             history.worker_count,
                                             {history.runs.begin(), history.runs.end()},
                                             {history.workers.begin(), history.workers.end()}});
  campaign.warnings = history.warnings;
  Lineage all{history.lineages.empty() ? RunRecord{} : history.lineages.back().run};
  std::vector<std::string> kernels;
  for (Lineage& each : history.lineages) {
    if (!each.run.kernel.empty()) add_once(kernels, each.run.kernel);
    campaign.has_ended = campaign.has_ended && each.has_ended;
    for (const GapRecord& gap : each.gaps) {
      add_once(report.gaps, gap.text);
      for (const std::string& name : gap.names) add_once(report.not_checked, name);
    }
    add_caveats(each, report);
    if (!each.has_ended && !(is_running && is_fuzz(each.run)))
      add_once(report.gaps, "a run has not ended");
    if (!each.failure.error.empty()) add_once(report.run_errors, each.failure.error);
    for (const std::string& unmet : each.failure.unmet) add_once(report.unmet, unmet);
    if (history.lineages.size() == 1) report.review = each.review;
    all.absorb(std::move(each));
  }
  for (const auto& [id, note] : accepted) {
    if (!all.entries.contains(id) || !all.entries[id].finding.is_new()) continue;
    all.entries[id].finding.novelty = Novelty::in_baseline;
    all.entries[id].finding.note = note;
  }
  for (const Timeline& timeline : all.timelines) campaign.timelines.push_back(timeline.points());
  report.kernel = kernels.empty() ? "no tree" : join(kernels, " and ");
  report.commit = all.run.commit;
  report.findings = gather(all.entries, Entry::State::open, directory);
  report.fixed = gather(all.entries, Entry::State::fixed, directory);
  report.not_run = gather(all.entries, Entry::State::not_run, directory);
  report.coverage = std::move(all.coverage);
  report.fuzzing = {all.run.seed, all.earlier.programs, all.earlier.executions, all.earlier.seconds,
                    all.earlier.cpu_seconds};
  add_rules(report, all);
  if (history.is_damaged) report.gaps.emplace_back("the journal is damaged");
  if (all.earlier.programs == 0 && all.rules.empty())
    report.gaps.emplace_back("nothing was fuzzed or proved");
  return report;
}

}  // namespace jitcheck::journal
