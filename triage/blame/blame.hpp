// Finds the lines of the JIT that caused a failure.
#pragma once

#include "oracle/compare/compare.hpp"
#include "oracle/execute/layout.hpp"

namespace jitcheck::oracle {

// Follows a divergence in a traced run back to the lines of the JIT that emitted its cause.
Failure blame(const TracePair& traces, const Divergence& divergence, const FrameMap& frames,
              const RegisterMap& registers, const host::HostedJit& jit);

}  // namespace jitcheck::oracle
