// Looks for a run that shows what the proof of a piece has found.
#pragma once

#include "solver/programs/piece.hpp"

namespace jitcheck::solver {

// The case with one input on which it fails: one of its own, or one with other bytes in a place
// that is read before that instruction.
std::optional<bpf::Case> with_failing_input(const bpf::Case& test_case, bpf::Location at,
                                            const Operands& operands, oracle::Oracle& oracle);

// A copy that fails because it sets the operands before those instructions.
std::optional<bpf::Case> with_operands_set(const bpf::Case& test_case, bpf::Location first,
                                           bpf::Location last, const Operands& operands,
                                           oracle::Oracle& oracle);

}  // namespace jitcheck::solver
