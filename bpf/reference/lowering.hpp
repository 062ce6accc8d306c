// Rewrites a case's programs as the verifier does before it hands them to the JIT.
#pragma once

#include <optional>
#include <vector>

#include "bpf/case/tree_features.hpp"
#include "bpf/case/validity.hpp"
#include "bpf/isa/encoding.hpp"

namespace jitcheck::bpf {

// What the verifier tells the JIT of a function, beside its frame.
struct Traits {
  bool classic = false;
  bool has_arena = false;
  bool private_stack = false;
  bool exception_boundary = false;
  bool exception_callback = false;
  unsigned faulting_accesses = 0;
};

struct LoweredFunction {
  std::vector<Slot> slots;            // with the tree's own numbers
  std::vector<std::uint32_t> starts;  // the first slot of each original instruction, then the end
  unsigned stack_depth = 0;
  bool tail_call_reachable = false;
  Traits traits;
  unsigned hidden_stack = 0;  // at the bottom of `stack_depth`: the count of may_goto
  std::vector<std::uint32_t> indirect_targets;              // slots, in the order of the jump table
  unsigned incoming_arguments = 0, outgoing_arguments = 0;  // on the stack
  std::map<std::int32_t, Prototype> kfuncs;                 // by the immediate of their calls
};

using LoweredProgram = std::vector<LoweredFunction>;

// The calling convention leaves the upper bits of a narrow result undefined, and so a JIT may leave
// anything there. The BPF compiler extends such a result after the call, with these.
std::vector<Instruction> extension_of_result(const Prototype& prototype);

// Nothing if the guards put a jump's target out of its reach, which the verifier refuses too.
std::optional<std::vector<LoweredProgram>> lower(const Case& test_case, const StackDepths& depths,
                                                 const TreeFeatures& features);

}  // namespace jitcheck::bpf
