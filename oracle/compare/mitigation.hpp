// Checks the code that clears the branch history.
#pragma once

#include "oracle/compare/compare.hpp"

namespace jitcheck::oracle {

// A classic program of an unprivileged loader must clear the branch history before it returns, in
// the way that the case's CPU needs.
std::optional<Divergence> check_mitigation(const TracePair& traces,
                                           const bpf::TreeFeatures& features);

}  // namespace jitcheck::oracle
