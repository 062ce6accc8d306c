// Two instructions in a row that a JIT may fuse into one.
#pragma once

#include "generators/instruction_set.hpp"
#include "generators/recipe.hpp"
#include "generators/writer.hpp"

namespace jitcheck::generators {

// In both of these, a jump of any kind lands on the second instruction half of the time, so that
// fusing them would be wrong. `test` decides whether it is taken, and its operands must hold
// numbers.

// Two accesses through one base, to adjacent places.
void build_neighbours(Writer& writer, const Gene& gene, const Forms& forms,
                      const bpf::Instruction& test, unsigned frame_size);
// The result of the first is an operand of the second.
void build_related(Writer& writer, const Gene& gene, const Forms& forms,
                   const bpf::Instruction& test);

}  // namespace jitcheck::generators
