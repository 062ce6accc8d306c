// The limits on a case's form that hold in every tree. Running it shows the rest of validity:
// that it ends and stays in bounds.
#pragma once

#include <vector>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// Throws InvalidCase.
void check_form(const Case& test_case);

// Bytes of stack, by program and function.
using StackDepths = std::vector<std::vector<unsigned>>;

// What each function declares, or reaches through r10 itself.
StackDepths direct_stack_depths(const Case& test_case);

// The most frames, and the most stack, that a chain of calls piles up.
struct CallLoad {
  unsigned frames = 0;
  Word bytes = 0;
};

// Throws InvalidCase if either is over the limit of the format.
CallLoad check_frames(const Case& test_case, const StackDepths& depths);

}  // namespace jitcheck::bpf
