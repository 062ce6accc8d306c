// What a variable of the JIT's IR holds.
#pragma once

#include "solver/terms/term.hpp"

namespace jitcheck::solver::ir {

// Poison is the result of an operation that C leaves undefined. It does harm only when it is used:
// LLVM may compute it on a path that throws it away.
struct Value {
  Term bits;
  Condition poison = false;
};

}  // namespace jitcheck::solver::ir
