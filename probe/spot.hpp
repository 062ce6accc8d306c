// Parses the place that `probe` is asked about.
#pragma once

#include <optional>
#include <string>

#include "support/word.hpp"

namespace jitcheck::probe {

// A place in the code, as perf names it: FUNC[@FILE][:LINE], FILE:LINE or FUNC+OFFSET.
struct Spot {
  std::string function;        // empty if the line counts from the top of the file
  std::string file;            // the end of its path
  unsigned line = 0;           // 0 for a function's entry
  std::optional<Word> offset;  // in bytes; `function` is then a symbol
};

// Throws InputError.
Spot parse_spot(std::string_view text);

}  // namespace jitcheck::probe
