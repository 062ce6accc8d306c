// Rewrites a case into programs that a real kernel can load.
#pragma once

#include "bpf/case/case.hpp"

namespace jitcheck::loader {

// The first part of to_kernel(): r1 starts as a context, which is handed on to each tail call. It
// leaves a case with a type of program as it is.
bpf::Case with_real_context(bpf::Case test_case);

// Makes a case one for the real verifier, with the same result. There r1 starts as a context that
// only a tail call can use, a frame is as deep as its accesses, and an arena pointer comes from a
// cast. What it puts before a function's first instruction has line 0. Throws bpf::Inexpressible.
bpf::Case to_kernel(bpf::Case test_case);

}  // namespace jitcheck::loader
