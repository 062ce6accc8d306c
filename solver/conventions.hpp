// Which registers a JIT uses for what. They are guessed from sample code, and the rules then prove
// the guess: a wrong one makes a rule fail, and cannot make one pass.
#pragma once

#include "oracle/compare/oracle.hpp"
#include "solver/terms/term.hpp"

namespace jitcheck::solver {

struct Conventions {
  oracle::RegisterMap registers;
  arm64::RegisterSet scratch = 0;          // any instruction's code may change these
  arm64::RegisterSet frame_registers = 0;  // the prologue sets these, beside r10, for accesses
  bpf::TreeFeatures features;
  jitcheck_facts facts{};
  // Instructions of one word that occur nowhere else, and that word. See ir/stretch.hpp.
  std::vector<std::pair<bpf::Instruction, Word>> markers;
  Word tail_call_words = 0;

  // Those in which AAPCS64 has the arguments after the fifth, if the tree has any.
  [[nodiscard]] arm64::RegisterSet stack_argument_registers() const;

  // Throws NotUnderstood if its register was not learned.
  [[nodiscard]] unsigned holder(unsigned bpf_register) const;
  [[nodiscard]] Term holder(Term bpf_register) const;
};

Conventions learn_conventions(oracle::Oracle& oracle);

}  // namespace jitcheck::solver
