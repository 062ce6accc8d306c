// Backward slicing: finds the A64 instructions that a wrong value came from.
#pragma once

#include <set>
#include <vector>

#include "emulator/code_map.hpp"
#include "emulator/execution.hpp"

namespace jitcheck::oracle {

// Indexes of steps in a traced run.
using StepSet = std::set<std::size_t>;

struct Slice {
  StepSet within;  // in the steps asked about
  // Before them: where the JIT's own registers, such as a frame bottom or a tail-call count, were
  // set, and where a restore changed them.
  StepSet earlier;
};

// Follows register values backwards through a traced run.
class Slicer {
 public:
  // It does not follow the registers in `bpf_registers` past the steps asked about.
  Slicer(const std::vector<emulator::Step>& steps, const emulator::CodeMap& code,
         arm64::RegisterSet bpf_registers)
      : steps_(steps), code_(code), bpf_registers_(bpf_registers) {}

  [[nodiscard]] const arm64::Effects& effects(std::size_t step) const {
    return code_.effects_at(steps_[step].pc);
  }

  // Adds the steps from `first` up to `end` on which `needed` depends at `end`.
  void add(Slice& slice, std::size_t first, std::size_t end, arm64::RegisterSet needed) const;

 private:
  void follow_own_register(StepSet& found, unsigned reg, std::size_t end) const;

  const std::vector<emulator::Step>& steps_;
  const emulator::CodeMap& code_;
  arm64::RegisterSet bpf_registers_;
};

}  // namespace jitcheck::oracle
