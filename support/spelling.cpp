#include "support/spelling.hpp"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck {

std::string suggestion(std::string_view requested, std::vector<std::string_view> names) {
  constexpr std::size_t kMostSuggestions = 5, kLongestCompared = 128;
  requested = requested.substr(0, kLongestCompared);
  std::vector<std::pair<unsigned, std::string_view>> ranked;
  std::erase(names, "");
  for (const std::string_view name : names) {
    const unsigned edits = llvm::StringRef(name).edit_distance_insensitive(requested);
    // A name that contains what the user typed counts as a close match.
    ranked.emplace_back(
        requested.size() > 2 && name.contains(requested) ? std::min(edits, 2U) : edits, name);
  }
  std::ranges::sort(ranked);
  names.clear();
  for (const auto& [edits, name] : ranked) {
    if (names.size() == kMostSuggestions || edits > ranked[0].first + 2) break;
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  if (names.empty()) return "";
  return std::format("; the closest {} {}", names.size() == 1 ? "name is" : "names are",
                     join(names, ", "));
}

}  // namespace jitcheck
