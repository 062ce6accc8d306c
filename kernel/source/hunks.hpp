// Finds where two versions of a file differ.
#pragma once

#include <string>
#include <vector>

#include "kernel/source/sources.hpp"

namespace jitcheck::tree {

// Lines of a file that differ from the base's.
struct Hunk {
  std::string path;
  std::size_t first = 0, count = 0;  // in the tree, from 0
  std::vector<std::string> before;
  std::size_t first_before = 0;  // in the base

  // Such as "FILE:12-14".
  [[nodiscard]] std::string place() const;
  [[nodiscard]] Sources undone_in(Sources tree) const;
};

std::vector<Hunk> hunks_between(std::string_view before, std::string_view after,
                                const std::string& path = "");
// None if either tree lacks the file.
std::vector<Hunk> hunks_in(const std::string& path, const Sources& base, const Sources& tree);

}  // namespace jitcheck::tree
