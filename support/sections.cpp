#include "support/sections.hpp"

#include "support/text.hpp"

namespace jitcheck {

std::vector<Section> split_sections(std::string_view text) {
  std::vector<Section> sections(1);
  for (const auto& [number, line] : filled_lines(text)) {
    const std::string_view content = trim(line);
    const std::string_view header = content.starts_with("--") ? trim(content.substr(2)) : "";
    if (header.empty() || !is_word_letter(header.front())) {
      sections.back().lines.push_back({number, line});
      continue;
    }
    const std::string_view name = split_words(header).front();
    sections.push_back({number, lower_case(name), trim(header.substr(name.size())), {}});
  }
  return sections;
}

}  // namespace jitcheck
