// Replays a traced run one BPF instruction at a time, to find the one that first went wrong. It
// serves blame only: a JIT need not keep BPF's registers exact between instructions.
#pragma once

#include "oracle/compare/compare.hpp"
#include "oracle/execute/layout.hpp"

namespace jitcheck::oracle {

struct Culprit {
  enum class Fault : std::uint8_t {
    diverges,        // it makes the divergence, from right operands
    wrong_register,  // it leaves a wrong value, which a later instruction uses
    wrong_way,       // it goes on to the wrong instruction
  };

  Fault fault = Fault::diverges;
  std::size_t reference_step = 0;
  // Its steps in the emulator, with those of any prologue or epilogue that it leads to.
  std::size_t first = 0;
  std::size_t end = 0;
  std::size_t function_entered = 0;  // the step at which its function's entry began
  unsigned reg = 0;                  // the BPF register, for wrong_register

  // A stack argument that it has found wrong, and the steps of the instruction that stored it.
  struct Argument {
    unsigned index = 0;
    std::size_t first = 0, end = 0;
  };
  std::optional<Argument> argument;
};

// Nothing if the run fails in its first prologue, or after the traced steps.
std::optional<Culprit> find_culprit(const TracePair& traces, const Divergence& divergence,
                                    const FrameMap& frames, const RegisterMap& registers);

}  // namespace jitcheck::oracle
