// What the glue is told, by the hosted JIT and by the prover alike.
#pragma once

#include "bpf/reference/lowering.hpp"
#include "kernel/hosted/glue/abi.h"

namespace jitcheck::host {

jitcheck_machine request_for(const bpf::Machine& machine);

// The caller adds the slots, the frame and the places for results.
jitcheck_function request_for(const bpf::Traits& traits);

jitcheck_kfunc request_for(std::int32_t imm, const bpf::Prototype& prototype);

}  // namespace jitcheck::host
