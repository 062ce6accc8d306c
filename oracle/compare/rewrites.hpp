// What must hold of the verifier's rewrites beyond the run.
#pragma once

#include "oracle/execute/runner.hpp"
#include "oracle/violations/failure.hpp"

namespace jitcheck::oracle {

// The line info, and the barriers that the verifier has added. The case must have gone its way.
std::optional<Failure> check_rewrites(const CompiledCase& compiled, const host::HostedJit& jit);

}  // namespace jitcheck::oracle
