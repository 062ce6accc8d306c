#include "reports/render/diff.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

using Change = DiffRecord::Change;

std::string operations_of(const std::vector<std::string>& code) {
  std::string text;
  for (const std::string& assembly : code) text += assembly.substr(0, assembly.find(' ')) + " ";
  return text;
}

std::string print_change(const Change& change) {
  const std::string place =
      change.slot ? std::format("{}, {}", change.function, *change.slot) : change.function;
  std::string text = std::format("  {}: {}   ({} -> {} instructions)\n", place, change.bpf,
                                 change.before.size(), change.after.size());
  for (const std::string& assembly : change.before) text += std::format("    - {}\n", assembly);
  for (const std::string& assembly : change.after) text += std::format("    + {}\n", assembly);
  return text;
}

}  // namespace

std::string print_diffs(const std::vector<DiffRecord>& diffs) {
  std::string text;
  for (const DiffRecord& diff : diffs) {
    if (!diff.reason.empty()) {
      text += std::format("{}: not compared: {}\n", diff.name, diff.reason);
      continue;
    }
    text += std::format("{}: {} -> {} instructions{}\n", diff.name, diff.before, diff.after,
                        diff.changes.empty() ? ", no change" : "");
    for (const Change& change : diff.changes) text += print_change(change);
  }
  return text;
}

std::string print_kinds_of_change(const std::vector<DiffRecord>& diffs) {
  constexpr std::size_t kMostKinds = 30;
  std::map<std::string, std::vector<const Change*>> by_operations;
  for (const DiffRecord& diff : diffs) {
    for (const Change& change : diff.changes)
      by_operations[operations_of(change.before) + "-> " + operations_of(change.after)].push_back(
          &change);
  }
  std::vector<std::vector<const Change*>> kinds;
  kinds.reserve(by_operations.size());
  for (auto& [operations, changes] : by_operations) kinds.push_back(std::move(changes));
  std::ranges::sort(kinds, std::greater(), &std::vector<const Change*>::size);
  std::string text;
  for (const auto& changes : std::span(kinds).first(std::min(kinds.size(), kMostKinds)))
    text +=
        std::format("{}, such as\n{}", counted(changes.size(), "time"), print_change(*changes[0]));
  if (kinds.size() > kMostKinds)
    text +=
        std::format("and {} (--json has all)\n", counted(kinds.size() - kMostKinds, "rarer kind"));
  return text;
}

std::string sum_up(const std::vector<DiffRecord>& diffs) {
  std::size_t compared = 0, changed = 0, before = 0, after = 0;
  for (const DiffRecord& diff : diffs) {
    compared += diff.reason.empty() ? 1 : 0;
    changed += diff.changes.empty() ? 0 : 1;
    before += diff.before;
    after += diff.after;
  }
  return std::format("the code changes in {} of {}{}, from {} to {} instructions,", changed,
                     counted(compared, "case"),
                     compared == diffs.size()
                         ? ""
                         : std::format(" ({} more not compared)", diffs.size() - compared),
                     before, after);
}

}  // namespace jitcheck::reports
