// What `info` says of a tree.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace jitcheck {

// The bpf_jit_supports_* functions by which a JIT tells the verifier what it can compile.
struct Hooks {
  std::vector<std::string> checked;

  std::vector<std::string> unknown;
};

struct TreeRecord {
  std::vector<std::pair<std::string, bool>> features;  // each one's name, and whether it is there
  std::string options;                                 // such as "bti pac"
  std::vector<std::optional<std::string>> registers;   // the A64 register of each BPF register
  std::vector<unsigned> inlined_helpers;
  unsigned tail_call_limit = 0, stack_limit = 0, frame_limit = 0, argument_limit = 0;
  unsigned auxiliary_register = 0;
  bool empty_slot_counts = false;
  std::vector<std::string> function_signatures,
      operation_signatures;  // that a case's target may have
  std::vector<std::string> functions_not_run;
  std::vector<std::string> unknown_instructions;
  Hooks hooks;
  std::vector<std::string> limits_out_of_reach;
};

}  // namespace jitcheck
