// No program may have a probed load, a barrier, a per-CPU address, r11 or a private stack of its
// own. A reproducer has a program from which the verifier makes them.
#pragma once

#include <vector>

#include "bpf/case/tree_features.hpp"

namespace jitcheck::reproducers {

// Cases that have no such part, for a concretized one that has. The closest comes first. Throws
// bpf::Inexpressible.
std::vector<bpf::Case> verifier_sources_of(bpf::Case test_case, const bpf::TreeFeatures& features);

}  // namespace jitcheck::reproducers
