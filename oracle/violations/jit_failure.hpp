// A crash, hang or refusal of the hosted code, as a failure of its case.
#pragma once

#include "kernel/hosted/image.hpp"
#include "oracle/violations/failure.hpp"

namespace jitcheck::oracle {

Divergence divergence_for(const host::JitFailure& failure);

// It has lines only if they were recorded.
Failure failure_for(const host::JitFailure& stop, bool is_through_verifier);

}  // namespace jitcheck::oracle
