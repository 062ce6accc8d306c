// Proves an instruction together with each neighbour that the JIT looks at and fuses it with.
#pragma once

#include "solver/pieces/statement.hpp"
#include "solver/rule.hpp"
#include "solver/rules/shape.hpp"

namespace jitcheck::solver {

// Any slot with valid registers, at that distance from the instruction.
Slot any_neighbour(Path& path, const Conventions& conventions, std::int64_t distance);

// For a plain instruction. Its check() throws PathCovered where the neighbours make no difference.
std::unique_ptr<Proof> neighbour_proof(const ProofContext& context, Path& path,
                                       const Statement& subject, const Shape& shape);

}  // namespace jitcheck::solver
