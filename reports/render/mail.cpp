#include "reports/render/mail.hpp"

#include <algorithm>
#include <utility>

#include "reports/render/finding_text.hpp"
#include "reports/render/known_bugs.hpp"
#include "reports/render/wrapping.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

constexpr std::size_t kMailWidth = 72, kMostQuotedLines = 150;

std::string paragraph(const std::string& text) {
  return "\n" +
         wrapped(text.ends_with('.') || text.ends_with(':') ? text : text + ".", "", kMailWidth);
}

std::string quoted_lines(std::string_view text) {
  const auto lines = split_lines(text);
  std::string quoted = "\n";
  for (std::size_t index = 0; index < std::min(lines.size(), kMostQuotedLines); ++index)
    quoted += std::format("{}{}\n", lines[index].empty() ? "" : "  ", lines[index]);
  if (lines.size() > kMostQuotedLines)
    quoted += std::format("  [and {}]\n", counted(lines.size() - kMostQuotedLines, "more line"));
  return quoted;
}

// The first sentence, as far as it fits.
std::string subject_for(const FindingRecord& finding) {
  const std::string text =
      replace_all(finding.note.empty() ? finding.message : finding.note, "\n", " ");
  const std::string lines = wrapped(text.substr(0, text.find(". ")), "", 100);
  std::string subject = lines.substr(0, lines.find('\n'));
  if (subject.ends_with('.')) subject.pop_back();
  return subject + (split_lines(lines).size() > 1 ? "..." : "");
}

std::string verifiers_answer(const FindingRecord& finding) {
  if (!finding.is_accepted) return "The verifier was not asked: " + finding.verifier_remark;
  if (!*finding.is_accepted) return "The verifier rejects it: " + finding.verifier_remark;
  return finding.verifier_remark.empty()
             ? "The verifier accepts it"
             : "The kernel makes such a program from one that the verifier accepts";
}

std::string guests_answer(const Draft& draft) {
  if (!draft.confirmation) return paragraph(draft.why_not_confirmed);
  const auto& [status, reason, log, ran] = *draft.confirmation;
  std::string text = paragraph(
      std::format("On a kernel built from this tree and booted in QEMU, it is {}reproduced: {}",
                  status == ConfirmRecord::Status::reproduced ? "" : "not ", reason));
  if (!ran.empty()) text += paragraph("That kernel ran this variant of it:") + quoted_lines(ran);
  if (!log.empty()) text += paragraph("Its log:") + quoted_lines(log);
  return text;
}

std::string list_of_trees(const Draft& draft) {
  constexpr std::array kAnswers{"has it", "does not have it", "cannot run the case", "undecided"};
  std::string text = std::format("\nTrees:\n\n  {}: has it\n", draft.kernel);
  for (const auto& [title, presence] : draft.other_trees) {
    const bool needs_reason = presence.status > Presence::Status::absent;
    text += wrapped(std::format("{}: {}{}", title, kAnswers[std::to_underlying(presence.status)],
                                needs_reason ? " (" + presence.reason + ")" : ""),
                    "  ", kMailWidth);
  }
  return text;
}

}  // namespace

std::string as_mail(const Draft& draft) {
  const FindingRecord& finding = draft.finding;
  std::string mail = std::format("{}Subject: [BUG] bpf, arm64: {}\n",
                                 draft.may_be_security_bug() ? "" : "To: bpf@vger.kernel.org\n",
                                 subject_for(finding));
  if (draft.may_be_security_bug())
    mail += "\n" + wrapped(std::format("[{} Then delete this paragraph.]", kSecurityNotice), "",
                           kMailWidth);
  if (!finding.note.empty()) mail += paragraph(finding.note);
  mail += paragraph(std::format("On {}{}{}, this goes wrong: {}", draft.kernel,
                                draft.commit.empty() ? "" : " at commit ", draft.commit,
                                finding.message));
  if (!finding.expected.empty())
    mail += std::format("\n  expected: {}\n  actual:   {}\n", finding.expected, finding.actual);
  mail += paragraph(
      "jitcheck found it by running the tree's own code in an emulator. The program, in its "
      "format:");
  mail += quoted_lines(draft.program) + paragraph(verifiers_answer(finding));
  if (!finding.blames.empty() || !finding.origin.empty())
    mail += "\nThe lines behind it:\n\n" + print_blames(finding, true);
  mail += guests_answer(draft) + list_of_trees(draft);
  if (!finding.fixed_by.empty() && finding.fixed_by != "none")
    mail += paragraph("It is fixed upstream by " + cite_fix(finding.fixed_by, draft.fix_subject));
  mail += draft.introduced_by.empty()
              ? paragraph("The commit that brought it is not known: " + draft.history)
              : paragraph("Bisection leads to this commit, for the fix's tag:") +
                    std::format("\nFixes: {}\n", draft.introduced_by);
  // With no MIME headers a mail is ASCII, and the names in a case are the user's.
  std::ranges::replace_if(
      mail,
      [](unsigned char letter) {
        return letter > '~' || (letter < ' ' && letter != '\n' && letter != '\t');
      },
      '?');
  return mail;
}

}  // namespace jitcheck::reports
