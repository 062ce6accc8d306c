#include "reports/render/known_bugs.hpp"

#include <algorithm>
#include <map>

#include "reports/render/wrapping.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {

std::string cite_fix(const std::string& fixed_by, const std::string& subject) {
  return subject.empty() ? fixed_by : std::format("{} (\"{}\")", fixed_by, subject);
}

std::string as_text(const KnownBugs& known) {
  using Status = Presence::Status;
  std::map<std::string, std::string> by_fix;
  std::string unfixed, undecided;
  for (const KnownBugs::Bug& bug : known.bugs) {
    const auto entry = [&](const std::string& text) {
      return wrapped(std::format("{}: {}", bug.name, text), "    ", 100);
    };
    if (bug.presence.status == Status::undecided) undecided += entry(bug.presence.reason);
    if (bug.presence.status != Status::present) continue;
    const bool has_fix = !bug.fixed_by.empty() && bug.fixed_by != "none";
    (has_fix ? by_fix[cite_fix(bug.fixed_by, bug.subject)] : unfixed) += entry(bug.note);
  }
  std::string text;
  for (const auto& [fix, bugs] : by_fix) text += std::format("lacks {}\n{}", fix, bugs);
  if (!unfixed.empty()) text += "no fix is known for\n" + unfixed;
  if (!undecided.empty()) text += "undecided\n" + undecided;
  const auto count = [&](Status status) {
    return std::ranges::count_if(
        known.bugs, [&](const KnownBugs::Bug& each) { return each.presence.status == status; });
  };
  return text + std::format("{}{}: of {}, {} fail, {} pass, {} do not apply and {} undecided\n",
                            text.empty() ? "" : "\n", known.kernel,
                            counted(known.bugs.size(), "known case"), count(Status::present),
                            count(Status::absent), count(Status::does_not_apply),
                            count(Status::undecided));
}

}  // namespace jitcheck::reports
