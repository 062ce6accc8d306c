#include "fuzz/corpus.hpp"

#include <algorithm>

#include "support/digest.hpp"

namespace jitcheck::fuzz {

std::vector<fs::path> corpus_files(const fs::path& directory) {
  constexpr std::size_t kSha1Digits = 40;
  auto files = files_below(directory);
  std::erase_if(files, [](const fs::path& file) {
    const std::string name = file.filename();
    return name.size() != kSha1Digits ||
           name.find_first_not_of("0123456789abcdef") != std::string::npos;
  });
  return files;
}

void cap_corpus(const fs::path& directory, std::size_t most) {
  std::error_code raced;
  std::vector<std::pair<std::uintmax_t, fs::path>> files;
  for (const fs::path& file : corpus_files(directory))
    files.emplace_back(fs::file_size(file, raced), file);
  std::ranges::sort(files);
  for (std::size_t index = most; index < files.size(); ++index)
    fs::remove(files[index].second, raced);
}

CorpusPruner::CorpusPruner(const fs::path& directory) {
  std::error_code raced;
  for (const fs::path& file : corpus_files(directory)) {
    const std::string content = read_file_if_present(file).value_or("");
    // A full disk leaves empty files in the corpus.
    if (content.empty() || !files_.emplace(digest(content), file).second) fs::remove(file, raced);
  }
}

void CorpusPruner::observe(RecipeBytes bytes, bool is_useful) {
  const auto file =
      files_.extract(digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  std::error_code raced;
  if (file && !is_useful) fs::remove(file.mapped(), raced);
}

}  // namespace jitcheck::fuzz
