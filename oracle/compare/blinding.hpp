// Checks that a blinded image holds none of its program's constants.
#pragma once

#include "oracle/execute/runner.hpp"
#include "oracle/violations/failure.hpp"

namespace jitcheck::oracle {

// Only a constant that could not be there by chance counts. Offsets and shift counts never are
// such.
std::optional<Failure> check_blinding(const bpf::Case& test_case, const emulator::CodeMap& code,
                                      const host::HostedJit& jit);

}  // namespace jitcheck::oracle
