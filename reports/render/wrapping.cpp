#include "reports/render/wrapping.hpp"

#include <utility>

#include "support/text.hpp"

namespace jitcheck::reports {

std::string wrapped(std::string_view text, std::string_view indent, std::size_t width) {
  const std::string one_line = replace_all(text, "\n", " ");
  std::string lines, line;
  for (const std::string_view word : split_words(one_line)) {
    if (!line.empty() && line.size() + 1 + word.size() > width)
      lines += std::exchange(line, {}) + "\n";
    line.append(line.empty() ? indent : " ").append(word);
  }
  return lines + line + "\n";
}

}  // namespace jitcheck::reports
