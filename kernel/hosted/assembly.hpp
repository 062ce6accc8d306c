// Builds the arm64 code that is run beside what a JIT emits. One part is the JIT's own assembly:
// the .S files of its Makefile, and what its C files have outside their functions. That names the
// JIT's registers by number, so the two must be run together.
#pragma once

#include <string>
#include <vector>

#include "kernel/hosted/compiler.hpp"

namespace jitcheck::host {

// In the directory of a hosted JIT, for read_machine_code(). It is linked for bpf::kAssemblyText.
constexpr const char* kAssemblyFile = "assembly";
// A may_goto calls this function when its count runs out.
constexpr const char* kTimerFunction = "arch_bpf_timed_may_goto";

std::vector<std::string> assembly_units(const tree::Sources& sources);

// For read_machine_code(): the functions that programs are attached to, and their callers.
fs::path build_targets(Compiler& compiler);

// The content of kAssemblyFile. Throws InputError.
std::string build_assembly(Compiler& compiler, const tree::Sources& sources);

}  // namespace jitcheck::host
