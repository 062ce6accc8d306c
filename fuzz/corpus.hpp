// Keeps the corpus bounded. libFuzzer itself drops only files that the same process has written.
#pragma once

#include <map>

#include "fuzz/target.hpp"
#include "support/files.hpp"

namespace jitcheck::fuzz {

constexpr std::size_t kMostCorpusFiles = 16384;

// Those that libFuzzer has written. Any other is the user's.
std::vector<fs::path> corpus_files(const fs::path& directory);

// Removes the largest beyond that many.
void cap_corpus(const fs::path& directory, std::size_t most = kMostCorpusFiles);

// Watches libFuzzer run a corpus, which it does from the smallest file up, and removes each file
// that reaches nothing new.
class CorpusPruner {
 public:
  explicit CorpusPruner(const fs::path& directory);

  void observe(RecipeBytes bytes, bool is_useful);

 private:
  std::map<std::string, fs::path> files_;  // by digest
};

}  // namespace jitcheck::fuzz
