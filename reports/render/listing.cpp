#include "reports/render/listing.hpp"

#include <algorithm>
#include <utility>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

using Part = ListingRecord::Part;

std::string print_part(const Part& part) {
  constexpr std::size_t kWidth = 38;
  std::string left = std::format("{:>4}{} {}", part.slot ? std::to_string(*part.slot) : "",
                                 part.slot ? ':' : ' ', part.text);
  if (!part.remark.empty()) left += "   <== " + part.remark;
  std::string text;
  if (left.size() >= kWidth || part.lines.empty()) text = std::exchange(left, "") + "\n";
  for (const ListingRecord::Line& line : part.lines) {
    std::string row = std::format(
        "{:<{}}{:>4x}  {:08x}  {:<32} {}", std::exchange(left, ""), kWidth, line.offset, line.word,
        line.assembly, line.site ? std::format("{}:{}", line.site->function, line.site->line) : "");
    if (!line.remark.empty()) row += "   <== " + line.remark;
    text += row + "\n";
  }
  return text;
}

std::vector<bool> parts_to_show(const std::vector<Part>& parts) {
  constexpr std::size_t kMostParts = 4096, kContext = 16;
  std::vector<bool> shown(parts.size(), parts.size() <= kMostParts);
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Part& part = parts[index];
    if (part.slot && index != 0 && part.remark.empty() &&
        std::ranges::all_of(part.lines, &std::string::empty, &ListingRecord::Line::remark))
      continue;
    for (std::size_t near = index - std::min(index, kContext);
         near < std::min(parts.size(), index + kContext); ++near)
      shown[near] = true;
  }
  return shown;
}

}  // namespace

std::string print_listing(const std::vector<ListingRecord>& listing) {
  std::string text;
  for (const ListingRecord& function : listing) {
    text += std::format("{}{}:\n", text.empty() ? "" : "\n", function.title);
    const std::vector<bool> shown = parts_to_show(function.parts);
    for (std::size_t index = 0; index < shown.size(); ++index) {
      if (shown[index]) text += print_part(function.parts[index]);
      if (!shown[index] && shown[index - 1]) text += "      ... (--json has all)\n";
    }
  }
  return text;
}

}  // namespace jitcheck::reports
