// Mutates a case that did not come from a recipe, for --seeds.
#pragma once

#include "generators/instruction_set.hpp"
#include "support/random.hpp"

namespace jitcheck::generators {

// A few edits to a case that no recipe stands behind, with one of its inputs. The result may not be
// valid, as nothing here knows what its registers hold.
bpf::Case vary(bpf::Case test_case, Random& random, const InstructionSet& instructions);

}  // namespace jitcheck::generators
