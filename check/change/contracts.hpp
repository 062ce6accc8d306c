// Finds where hosted code has changed its dealings with code that is not run. Reaching such a line
// proves nothing, since nothing here plays the other side.
#pragma once

#include "check/change/change.hpp"
#include "check/change/difference.hpp"
#include "check/change/jit_code.hpp"

namespace jitcheck::change {

// Adds gaps for changed calls of a stand-in, for changed stores to a field that only the rest of
// the kernel reads, and for new loads of a field that only the rest of the kernel sets.
void compare_contracts(const JitCode& base, const JitCode& tree, const Difference::Edits& edits,
                       Change& change);

}  // namespace jitcheck::change
