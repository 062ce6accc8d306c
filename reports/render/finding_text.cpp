#include "reports/render/finding_text.hpp"

#include <span>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

constexpr std::size_t kMostBlames = 6;

std::string print_blame(const Blame& blame, bool with_callers) {
  const Site& site = blame.site;
  const std::string word = blame.word ? std::format("'{}' ", blame.assembly) : "this ";
  std::string text = std::format("  {}:{} in {}(): {}{}\n      {}\n", site.file, site.line,
                                 site.function, word, blame.role, site.text);
  for (const Site& caller : std::span(blame.callers).first(with_callers ? blame.callers.size() : 0))
    text +=
        std::format("    called from {}:{} in {}()\n", caller.file, caller.line, caller.function);
  if (!blame.locals.empty()) text += "    locals as the line starts:\n";
  for (const Blame::Local& local : blame.locals)
    text += std::format("      {} = {}\n", local.name, local.value);
  return text;
}

}  // namespace

std::string print_blames(const FindingRecord& finding, bool in_full) {
  std::string text;
  if (!finding.origin.empty())
    text += std::format("  {}\n", replace_all(finding.origin, "\n", "\n  "));
  const std::size_t shown =
      std::min(finding.blames.size(), in_full ? finding.blames.size() : kMostBlames);
  for (const Blame& blame : std::span(finding.blames).first(shown))
    text += print_blame(blame, in_full);
  if (shown < finding.blames.size())
    text += std::format("  and {} (see explain)\n",
                        counted(finding.blames.size() - shown, "more line"));
  return text;
}

std::string novelty_of(const FindingRecord& finding) {
  if (finding.is_new()) return "new";
  if (finding.novelty == Novelty::fails_at_base) return "known (the base fails too)";
  if (finding.fixed_by == "none") return "known (no fix is known)";
  return finding.fixed_by.empty() ? "known" : std::format("known (fixed by {})", finding.fixed_by);
}

std::string headline(const FindingRecord& finding) {
  return std::format("{} finding {}: {}", novelty_of(finding), finding.id, finding.message);
}

std::string print_details(const FindingRecord& finding, const Report& report, bool in_full) {
  std::string text;
  if (!finding.note.empty()) text += std::format("  {}\n", replace_all(finding.note, "\n", "\n  "));
  if (in_full && !finding.expected.empty())
    text += std::format("  expected: {}\n  actual:   {}\n", finding.expected, finding.actual);
  if (finding.is_new() || in_full) text += print_blames(finding, in_full);
  if (!finding.cures.empty())
    text += std::format("  it is gone without the change at {}\n", join(finding.cures, " and "));
  for (const FindingRecord& other :
       std::span(finding.others).first(std::min(finding.others.size(), kMostBlames)))
    text += std::format("  also shows as {}: {}\n", other.id, other.message);
  text += std::format("  consequence: {}", name_of(finding.consequence));
  if (finding.is_accepted) {
    text += *finding.is_accepted ? "; the verifier accepts it"
                                 : "; the verifier rejects it: " + finding.verifier_remark;
  } else if (!finding.verifier_remark.empty()) {
    text += "; the verifier gives no answer: " + finding.verifier_remark;
  }
  text +=
      std::format("\n  kernel: {}{}{}; {}\n", report.kernel,
                  report.commit.empty() ? "" : ", commit ", report.commit, finding.configuration);
  if (!finding.case_path.empty())
    text += std::format(
        "  case: {} ({})\n", finding.case_path,
        finding.instructions != 0 ? counted(finding.instructions, "instruction") : "attachments");
  return text + std::format("  replay: {}\n", finding.replay);
}

}  // namespace jitcheck::reports
