// Builds a case from a recipe.
#pragma once

#include "bpf/case/case.hpp"
#include "generators/instruction_set.hpp"
#include "generators/recipe.hpp"
#include "support/random.hpp"

namespace jitcheck::generators {

bpf::Machine build_machine(const Recipe& recipe, const Machines& allowed, Random& random);

// Always a valid case that ends, and has only instructions from that set.
bpf::Case build_case(const Recipe& recipe, const InstructionSet& instructions);

}  // namespace jitcheck::generators
