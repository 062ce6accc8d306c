// Makes cases with attachments.
#pragma once

#include "bpf/case/case.hpp"
#include "generators/instruction_set.hpp"
#include "generators/recipe.hpp"
#include "support/random.hpp"

namespace jitcheck::generators {

Recipe generate_attachments(Random& random);

// For a recipe with `has_attachments`. Its seed decides the target, and each gene is a step.
bpf::Case build_attachments(const Recipe& recipe, const InstructionSet& instructions);

}  // namespace jitcheck::generators
