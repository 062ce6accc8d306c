// Says how far the proof of a program covers what has been done to it before the JIT.
#pragma once

#include "solver/programs/functions.hpp"

namespace jitcheck::solver {

// Proves each rewrite of arithmetic that is right whatever the state, and returns a
// sentence on those and the rest. It is empty if nothing has been rewritten.
std::string account_for_rewrites(const oracle::CompiledCase& compiled,
                                 const std::deque<JittedFunction>& functions,
                                 const Conventions& conventions);

}  // namespace jitcheck::solver
