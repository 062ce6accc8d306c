// What the rules for calls of helpers, kfuncs and subprograms share.
#pragma once

#include "solver/rules/instruction.hpp"

namespace jitcheck::solver {

class CallingProof : public InstructionProof {
 protected:
  CallingProof(const ProofContext& context, Path& path, const bpf::Form& form)
      : InstructionProof(context, path, form, Shape::full()) {}
  CallingProof(const ProofContext& context, Path& path, const Statement& statement)
      : InstructionProof(context, path, statement, Shape::full()) {}

  // Runs the code through a call of `target` that may change all that AAPCS64 lets it. Returns what
  // the callee has left in x0.
  Term run_call(Term target);
  // As the callee is entered.
  virtual void check_arguments() = 0;
  // What the program has passed, for an argument that AAPCS64 has in a register. It counts from 0.
  Term argument(unsigned index);
  // But for those that BPF lets a call change, and `more`.
  void require_saved_registers_kept(arm64::RegisterSet more);
};

}  // namespace jitcheck::solver
