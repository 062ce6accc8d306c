// Finds the lines of the verifier's fixups that caused a failure.
#pragma once

#include "oracle/execute/runner.hpp"
#include "oracle/violations/failure.hpp"

namespace jitcheck::oracle {

// For a failure that the direct way does not have. The case must have been prepared with steps.
void blame_rewrites(Failure& failure, const CompiledCase& compiled, const host::HostedJit& jit);

}  // namespace jitcheck::oracle
