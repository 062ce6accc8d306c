// Compares the code of the hosted JIT with that of a booted kernel.
#pragma once

#include "kernel/guest/loader.hpp"
#include "kernel/hosted/hosted_jit.hpp"

namespace jitcheck::tests {

// Gives the hosted JIT what the real verifier gave the booted one, and says how their code differs,
// addresses aside.
std::optional<std::string> code_difference(const guest::BootedProgram& booted,
                                           const bpf::Machine& machine, host::HostedJit& jit);

// Likewise, for functions that it has compiled already.
std::optional<std::string> code_difference(const guest::BootedProgram& booted,
                                           std::span<const host::Image> images,
                                           const host::HostedJit& jit);

}  // namespace jitcheck::tests
