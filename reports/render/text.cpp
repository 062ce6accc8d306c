#include "reports/render/text.hpp"

#include <array>
#include <map>
#include <span>
#include <utility>

#include "reports/model/coverage.hpp"
#include "reports/render/campaign_text.hpp"
#include "reports/render/diff.hpp"
#include "reports/render/finding_text.hpp"
#include "reports/render/listing.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

std::string print_import(const ImportRecord& import) {
  std::string text =
      std::format("{}: {}; {} reached {} instructions\n", import.name, import.format,
                  counted(import.inputs, "input"),
                  CoverageSummary::Tally{import.reached, import.instructions}.share());
  for (const std::string& note : import.notes) text += std::format("  note: {}\n", note);
  return text;
}

// A line for each finding that refutes rules, and one for each rule in doubt.
std::string print_rules(const Report& report) {
  constexpr std::size_t kMostNames = 4;
  const std::vector<RuleRecord>& rules = report.rules.value();
  std::string text;
  std::map<std::string, std::vector<std::string>> by_finding;
  std::array<std::size_t, 4> counts{};
  std::size_t proved_apart = 0;
  for (const RuleRecord& rule : rules) {
    const bool is_apart = report.is_proved_apart_from_known(rule);
    ++(is_apart ? proved_apart : counts[std::to_underlying(rule.status)]);
    for (const std::string& finding : rule.findings)
      by_finding[(is_apart ? "proved apart from the known " : "refuted by ") + finding].push_back(
          rule.name);
    if (!rule.remark.empty())
      text += std::format("{}: {}: {}\n", name_of(rule.status), rule.name,
                          replace_all(rule.remark, "\n", "\n  "));
    if (!rule.doubt.empty())
      text += std::format("{}: {}: {}\n", name_of(rule.status), rule.name, rule.doubt);
  }
  for (const auto& [title, names] : by_finding)
    text += std::format("{}: {}\n", title, listed(names, kMostNames));
  if (const auto reused = std::ranges::count_if(rules, &RuleRecord::is_reused))
    text += std::format("reused: the results of {}, whose code has not changed\n",
                        counted(reused, "rule"));
  return text + std::format("{}: {} proved, {}{} refuted, {} unknown, {}\n",
                            counted(rules.size(), "rule"), counts[0],
                            proved_apart == 0
                                ? ""
                                : std::format("{} proved apart from known bugs, ", proved_apart),
                            counts[1], counts[2], counted(counts[3], "error"));
}

// Where the user has asked about a case, a known finding is the answer. In a search it gets one
// line.
std::string print_findings(const Report& report, bool follows_text) {
  const bool is_search = report.rules || report.fuzzing;
  std::string text;
  bool needs_space = follows_text;
  for (const FindingRecord& finding : report.findings) {
    text += (needs_space ? "\n" : "") + headline(finding);
    needs_space = finding.is_new() || !is_search;
    if (needs_space) {
      text += "\n" + print_details(finding, report, report.listing.has_value());
    } else {
      const bool has_own_note =
          finding.fixed_by.empty() && !finding.note.empty() && finding.note != finding.message;
      text += has_own_note ? std::format(" ({})\n", split_lines(finding.note)[0]) : "\n";
    }
  }
  return text;
}

std::string print_applied(const Report& report) {
  return report.applied.empty() ? ""
                                : std::format("applied:\n  {}\n", join(report.applied, "\n  "));
}

std::string print_coverage(const CoverageRecord& coverage) {
  const CoverageSummary summary = summarize(coverage);
  std::string text;
  for (const auto& [site, ways] : summary.misses) {
    text += std::format("{}:{}: {}{}: {}\n", site.file, site.line,
                        ways.empty() ? "not reached" : "never ", join(ways, ", "), site.text);
  }

  for (const auto& [file, of_file] : summarize_rewrites(coverage))
    text += std::format("rewrites in {}: lines {}\n", file, of_file.lines.share());
  return text + std::format("never run, and not counted: {}\ncoverage: lines {}, branches {}\n",
                            join(coverage.functions_not_run, ", "), summary.lines.share(),
                            summary.branches.share());
}

std::string print_tree(const TreeRecord& tree, const std::string& kernel) {
  std::vector<std::string> has, lacks, registers, inlined;
  for (const auto& [name, is_there] : tree.features) (is_there ? has : lacks).push_back(name);
  for (const auto& holder : tree.registers)
    registers.push_back(std::format("r{}={}", registers.size(), holder.value_or("?")));
  for (const unsigned id : tree.inlined_helpers) inlined.push_back(std::to_string(id));
  const auto row = [](const char* title, const std::vector<std::string>& items) {
    constexpr std::size_t kIndent = 22, kWidth = 100;
    std::string text = std::format("  {:<{}}", title, kIndent - 2);
    std::size_t column = kIndent;
    for (const std::string& item : items.empty() ? std::vector<std::string>{"none"} : items) {
      if (column != kIndent)
        text +=
            column + item.size() + 3 > kWidth ? ",\n" + std::string(column = kIndent, ' ') : ", ";
      text += item;
      column += item.size() + 2;
    }
    return text + "\n";
  };
  return kernel + "\n\nSupported, and checked:\n" + row("features", has) +
         row("options", {tree.options}) + row("inlined helpers", inlined) +
         row("hooks", tree.hooks.checked) + "\nNot in this tree:\n" + row("features", lacks) +
         "\nLearned from the JIT:\n" + row("registers", registers) +
         row("BPF_REG_AX",
             {std::format("number {}, which cases call r11", tree.auxiliary_register)}) +
         row("limits",
             {std::format("{} bytes of stack", tree.stack_limit),
              counted(tree.frame_limit, "call frame"), counted(tree.argument_limit, "argument")}) +
         row("tail calls",
             {std::format("at most {}", tree.tail_call_limit),
              tree.empty_slot_counts ? "an empty slot counts" : "an empty slot does not count"}) +
         "\nNot covered (trampolines, live text patching, freeing a program, the verifier):\n" +
         row("functions", tree.functions_not_run) +
         "\nUnknown to jitcheck, which makes every run NOT CHECKED:\n" +
         row("hooks", tree.hooks.unknown) + row("instructions", tree.unknown_instructions) +
         row("sizes", tree.limits_out_of_reach);
}

}  // namespace

std::string as_text(const Report& report) {
  if (report.printout) return *report.printout;
  if (report.tree) return print_tree(*report.tree, report.kernel);
  if (report.rule_names) return std::format("{}\n", join(*report.rule_names, "\n"));
  if (report.exported && report.exported->path.empty()) return report.exported->text;
  std::string text;
  for (const ImportRecord& import : report.imports) text += print_import(import);
  if (report.listing) text += print_listing(*report.listing);
  if (report.confirmation) text += report.confirmation->log;
  if (report.diffs)
    text +=
        report.sums_up_diffs ? print_kinds_of_change(*report.diffs) : print_diffs(*report.diffs);
  for (const CaseRecord& record : report.cases.value_or(std::vector<CaseRecord>{})) {
    if (record.status == CaseRecord::Status::pass) continue;
    // An error's reason starts with the file and the line.
    const bool is_named = record.reason.starts_with(record.name);
    text += std::format("{}: {}{}\n", name_of(record.status), is_named ? "" : record.name + ": ",
                        record.reason);
  }
  text += print_findings(report, !text.empty());
  if (!text.empty()) text += "\n";
  if (report.rules || report.fuzzing) text += print_applied(report);
  text += print_changes(report);
  if (report.campaign) text += print_campaign(report);
  if (report.coverage && !report.campaign) text += print_coverage(*report.coverage);
  if (report.rules && (!report.campaign || !report.rules->empty())) text += print_rules(report);
  if (const auto& fuzzing = report.fuzzing) {
    text +=
        std::format("fuzzed {} with {} in {:.0f} s ({:.0f} CPU-seconds), seed {}\n",
                    counted(fuzzing->programs, "program"), counted(fuzzing->executions, "input"),
                    fuzzing->seconds, fuzzing->cpu_seconds, fuzzing->seed);
  }
  if (report.gaps.size() > kMostGapsInVerdict)
    text += std::format("not checked:\n  {}\n", join(report.gaps, "\n  "));
  return text + report.verdict.line + "\n";
}

}  // namespace jitcheck::reports
