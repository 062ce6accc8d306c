// Runs the jitcheck program as a user would.
#pragma once

#include <string>
#include <vector>

#include "support/files.hpp"

namespace jitcheck::tests {

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};

// A current directory of its own, so that each test starts from an empty corpus.
class Workspace {
 public:
  [[nodiscard]] const fs::path& path() const { return directory_.path(); }
  void write(const fs::path& name, std::string_view content) const {
    write_file(path() / name, content);
  }

  // `arguments` is shell text.
  [[nodiscard]] Outcome jitcheck(const std::string& arguments) const;

  // Makes a directory that is Debian's tree of that version with these plants, and so has no base.
  // It links to the original: replace its files, and only in directories that are no links.
  void make_tree(const fs::path& name, const std::string& version,
                 const std::vector<fs::path>& plants = {}) const;

  // Moves to a cache with hard links to the trees and builds in the user's, and has none of the
  // proofs that other tests, or an earlier run of this one, have left there.
  void start_without_proofs();

  fs::path cache;  // empty for the user's

 private:
  TemporaryDirectory directory_;
};

}  // namespace jitcheck::tests
