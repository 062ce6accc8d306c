// Proves the code of one instruction of a real function, or of a few plain ones in a row.
#pragma once

#include "solver/pieces/relation.hpp"
#include "solver/programs/functions.hpp"

namespace jitcheck::solver {

struct Piece {
  const JittedFunction* function = nullptr;
  std::span<const Statement> statements;
  bool spares_dead_registers = false;  // else it must keep all but r11

  [[nodiscard]] Range words() const {
    return function->code.words_of(statements.front().slot,
                                   statements.back().end() - statements.front().slot);
  }
};

// What a counterexample has in the registers that the piece reads, but for addresses.
using Operands = std::map<bpf::Register, Word>;

// Its witness has no cases, and sets `operands`. The hosted JIT must still have the function.
std::unique_ptr<Proof> piece_proof(const ProofContext& context, Path& path, const Piece& piece,
                                   const FrameRegisters& frame, Operands& operands);

}  // namespace jitcheck::solver
