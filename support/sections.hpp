// Files made of sections that each start with a line "-- name arguments".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace jitcheck {

struct Section {
  unsigned line = 0;
  std::string name;  // in lower case; empty for the lines before the first header
  std::string_view arguments;
  std::vector<Line> lines;  // without the blank ones

  // From its first line to its last, with the blank lines between them.
  [[nodiscard]] std::string_view body() const {
    return lines.empty() ? ""
                         : std::string_view(lines.front().text.begin(), lines.back().text.end());
  }
};

// The result points into `text`, and always starts with the nameless section.
std::vector<Section> split_sections(std::string_view text);

}  // namespace jitcheck
