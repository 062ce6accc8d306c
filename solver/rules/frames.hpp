// The proof of the frame/ rules, for the code of a real function.
#pragma once

#include "solver/rules/entries.hpp"

namespace jitcheck::solver {

enum class Stage : std::uint8_t { prologue, epilogue, count_on_return, tail_call };

// `slot` has the tail call for that stage, and else the exit.
std::unique_ptr<Proof> frame_proof(const ProofContext& context, Path& path, Entry entry,
                                   Stage stage, const GivenFunction& function, std::size_t slot);

}  // namespace jitcheck::solver
