// Jumps at the very edge of their reach. Each takes as long to load as a hundred other cases, so
// fuzzing makes too few of them to meet every kind.
#pragma once

#include <vector>

#include "bpf/case/case.hpp"
#include "bpf/case/tree_features.hpp"

namespace jitcheck::generators {

// For the verifier: each kind of jump at the edge of 16 bits, both ways, with each thing that makes
// it longer.
std::vector<bpf::Case> far_jumps(const bpf::TreeFeatures& features);

// For the JIT, which takes each call for its longest code while it sizes an image. These branches
// are out of reach in that pass alone. What follows them is longer than all that the calls save
// later, so a JIT that goes on with the size that it has so far overruns its image.
std::vector<bpf::Case> overestimated_branches();

}  // namespace jitcheck::generators
