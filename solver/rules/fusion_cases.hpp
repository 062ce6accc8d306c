// The instructions of a case that runs a sequence as a counterexample has it.
#pragma once

#include "solver/rules/short_program.hpp"

namespace jitcheck::solver {

struct FusionScenario {
  std::vector<Statement> body;
  std::optional<Landing> landing;
  bool is_landing_taken = false;
  Word gap = 0;                     // the instructions that a far jump passes
  std::map<unsigned, Word> values;  // of the registers
};

// Each way out of the body leaves another value in r0. Targets count from the first instruction.
std::vector<bpf::Instruction> fusion_code(const FusionScenario& scenario, const Model& model);

}  // namespace jitcheck::solver
