// What a tree has and jitcheck does not know, such as a feature that is newer than it. Any of this
// makes a run NOT CHECKED.
#pragma once

#include <string>
#include <vector>

#include "kernel/hosted/hosted_jit.hpp"
#include "reports/model/tree.hpp"

namespace jitcheck::check {

Hooks hooks_of(const host::HostedJit& jit);

// Those that the verifier lets in or the JIT compiles, and that jitcheck has no meaning for.
std::vector<std::string> unknown_instructions(host::HostedJit& jit);

// The tree's limits that are higher than a case can go.
std::vector<std::string> limits_out_of_reach(const bpf::TreeFeatures& features);

// All three, by name.
std::vector<std::string> unknown_parts(host::HostedJit& jit);

}  // namespace jitcheck::check
