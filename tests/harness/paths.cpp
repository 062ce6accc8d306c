#include "tests/harness/paths.hpp"

#include "support/text.hpp"

namespace jitcheck::tests {

std::filesystem::path project_path(const std::filesystem::path& relative) {
  return JITCHECK_SOURCE_DIR / relative;
}

std::filesystem::path jitcheck_program() { return JITCHECK_PROGRAM; }

std::vector<std::string> trees_among(std::string_view list) {
  const auto words = split_words(list.empty() ? "6.1 6.12 7.3" : list);
  std::vector<std::string> trees(words.begin(), words.end());
  if (const char* only = std::getenv("JITCHECK_TEST_TREE"))
    std::erase_if(trees, [&](const std::string& each) { return each != only; });
  return trees;
}

}  // namespace jitcheck::tests
