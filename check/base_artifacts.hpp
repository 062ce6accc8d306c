// Handles requests in the base builder; see support/base_builder.hpp.
#pragma once

#include "check/options.hpp"
#include "kernel/source/sources.hpp"
#include "support/base_builder.hpp"

namespace jitcheck::check {

// Builds `artifact` of `sources` into the cache. The first line of `arguments` is a set of kernel
// options; the meaning of the other lines depends on `artifact`. Throws if they are malformed.
void build_base_artifact(const tree::Sources& sources, const Options& options,
                         BaseArtifact artifact, std::string_view arguments);

}  // namespace jitcheck::check
