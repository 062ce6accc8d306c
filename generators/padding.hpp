// Builds jumps that are long enough to reach the limit of an encoding.
#pragma once

#include "generators/instruction_set.hpp"
#include "generators/recipe.hpp"
#include "generators/writer.hpp"

namespace jitcheck::generators {

// Makes `test` jump, forwards or backwards, over so much code that some encoding is at its limit.
// That code is never run. Unless it `stands_alone`, it leaves room for other jumps to span it.
// Returns how many instructions it has.
std::size_t build_padding(Writer& writer, const Gene& gene, const bpf::Instruction& test,
                          const Forms& forms, bool stands_alone);

}  // namespace jitcheck::generators
