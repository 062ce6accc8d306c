// A wrong address or register often leaves the result right. These variants of a case fold what
// the fault touches into the low half of r0, which is all that a kernel shows.
#pragma once

#include <optional>
#include <vector>

#include "bpf/case/tree_features.hpp"
#include "oracle/violations/failure.hpp"

namespace jitcheck::reproducers {

// The plainest first. Each is valid, and no less acceptable to the verifier than `test_case`.
std::vector<bpf::Case> make_observable(const bpf::Case& test_case,
                                       const std::optional<oracle::Failure>& failure,
                                       const bpf::TreeFeatures& features);

}  // namespace jitcheck::reproducers
