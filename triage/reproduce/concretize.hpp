// The first step towards a reproducer: a case that needs nothing that only jitcheck can arrange.
#pragma once

#include "bpf/case/editing.hpp"
#include "bpf/case/tree_features.hpp"
#include "bpf/loader/loadable.hpp"
#include "bpf/reference/trace.hpp"
#include "triage/reproduce/fitting.hpp"

namespace jitcheck::reproducers {

using loader::kGetNumaNodeId;

// The settings that a real machine and its loader can be given. The others are the default.
bpf::Machine real_part_of(const bpf::Machine& machine);

// A test that goes straight to the JIT has no loader, no context and no kfuncs.
enum class Route : std::uint8_t { to_jit, through_verifier };

// With that input alone and a real machine. Each helper call gives what it first gave, and so does
// each load of a value that a kernel chooses.
bpf::Case concretize(bpf::Case test_case, std::size_t input, std::uint32_t stand_in,
                     const bpf::TreeFeatures& features, Route route = Route::to_jit);

// Whether a real kernel chooses its output. In a concretized case, the next instruction replaces
// that.
bool gives_kernels_value(const bpf::Instruction& each, bpf::ProgramType type);

// The registers around the first run of each instruction.
struct FirstStep {
  bpf::RegisterFile before, after;
};
using FirstSteps = std::map<bpf::Location, FirstStep>;
FirstSteps first_steps_in(const bpf::Trace& trace);
FirstSteps first_steps_of(const bpf::Case& test_case, const bpf::TreeFeatures& features);

// Nothing unless it is an address in a region, or just past one.
std::optional<bpf::Instruction> pointer_to(Word address, bpf::Register dst,
                                           const bpf::Case& test_case);

}  // namespace jitcheck::reproducers
