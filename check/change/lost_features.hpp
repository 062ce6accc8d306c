// Finds what the base has and the tree lacks. Cases are made from the tree's own answers, so
// without this a tree could switch off the tests that it fails.
#pragma once

#include "check/change/change.hpp"
#include "kernel/hosted/hosted_jit.hpp"

namespace jitcheck::change {

std::vector<std::string> features_lost(const bpf::TreeFeatures& base,
                                       const bpf::TreeFeatures& tree);

// Those, and the options and hooks.
void add_lost_features(const host::HostedJit& base, const host::HostedJit& tree, Change& change);

}  // namespace jitcheck::change
