// Gives a real program something to run on.
#pragma once

#include "bpf/case/case.hpp"
#include "bpf/import/import.hpp"

namespace jitcheck::importers {

struct Reach {
  std::size_t reached = 0, total = 0;  // instructions of the first program
  std::vector<std::string> notes;
  std::optional<std::string> failure;  // why no input was found
};

// Adds a context, memory for its pointers and helpers that act. It then searches for inputs that
// stay in bounds, and between them take as many branches as it can make them. The case must come
// from link(). The user's own input takes the place of those. Throws bpf::InvalidCase if that
// does not suit the program.
Reach find_inputs(bpf::Case& test_case, Word seed, const OwnInput& own = {});

}  // namespace jitcheck::importers
