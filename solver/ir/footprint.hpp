// The part of a JIT on which a rule's result rests, named so that it can be found in an edited one.
#pragma once

#include "solver/ir/program.hpp"

namespace jitcheck::solver::ir {

// For each function that was entered, a Use for each block that a used one leads to, as a digit, in
// the order in which a walk from the entry meets them.
using Footprint = std::map<std::string, std::string>;

// Of all that this process has executed.
Footprint footprint_in(const Program& program);

// Equal for two programs only if the same executions are possible in both, within that footprint.
// Lines, and the numbers of values and blocks, do not count.
std::string digest_of_code(const Program& program, const Footprint& footprint);
// Of what an execution can see beside code.
std::string digest_of_data(const Program& program);

// As if it had been executed again.
void retrace(const Program& program, const Footprint& footprint);

}  // namespace jitcheck::solver::ir
