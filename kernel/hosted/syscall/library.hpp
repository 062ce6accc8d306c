// Builds a tree's bpf(2), with its verifier and its JIT, as a library for this machine.
#pragma once

#include "bpf/case/machine.hpp"
#include "kernel/hosted/ir/unit_object.hpp"

namespace jitcheck::host {

// The part that does not depend on the JIT, nor on the options that harden a kernel.
struct HostedVerifier {
  std::vector<Unit> units;
  std::vector<fs::path> objects;  // the directory of each
  fs::path btf;                   // likewise
  fs::path targets;
  std::vector<fs::path> glue;  // the IR that has the stubs
};

// Both throw InputError.
HostedVerifier build_verifier(const tree::Sources& sources, bpf::KernelOptions options);

// For read_machine_code(): the functions that programs are attached to, linked for kTargetText.
constexpr const char* kTargetsFile = "targets";
constexpr const char* kUnusedListFile = "unused";

// A cached directory like that of a hosted JIT, with those two, kBtfFile and kRewritesListFile.
fs::path link_system_call(const HostedVerifier& verifier, const tree::Sources& sources,
                          const bpf::KernelOptions& options, const fs::path& assembly);

}  // namespace jitcheck::host
