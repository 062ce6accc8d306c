// A line of the kernel's source, as findings and coverage name it.
#pragma once

#include <compare>
#include <string>

namespace jitcheck {

struct Site {
  std::string file;
  unsigned line = 0;
  std::string function;
  std::string text;
  // The line only stores a word that its caller chose, as emit() does, so it is never blamed.
  bool forwards = false;
  unsigned twins_before = 0;  // how many earlier lines of its function have the same text

  auto operator<=>(const Site&) const = default;
};

}  // namespace jitcheck
