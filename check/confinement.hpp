// Puts the jitcheck process itself into a sandbox, before it builds or loads anything from a tree.
// The hosted JIT and verifier run in this process, so it may do only what a patch may do.
#pragma once

#include "check/series.hpp"

namespace jitcheck::check {

// Reads the series that `options` names, selects its cache partitions, and confines this process.
// Only the first call confines, and it must precede the start of any thread. Throws InputError for
// a --patch that is not trusted if this machine has no sandbox.
Series read_series_and_confine(const Options& options);

}  // namespace jitcheck::check
