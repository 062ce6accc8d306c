// Which of a tree's files make up its hosted bpf(2).
#pragma once

#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/ir/unit_object.hpp"

namespace jitcheck::host {

// Without the JIT's files, the BPF core and the glue, and with no bitcode yet. The longest come
// first.
std::vector<Unit> verifier_units(const tree::Sources& sources, const fs::path& configured);

}  // namespace jitcheck::host
