// What must hold of an image as a whole, whether or not a run meets it.
#pragma once

#include <optional>

#include "oracle/execute/runner.hpp"
#include "oracle/violations/failure.hpp"

namespace jitcheck::oracle {

// The divergence's `pc` is the word to blame.
std::optional<Divergence> check_images(const bpf::Case& test_case, const emulator::CodeMap& code,
                                       const host::HostedJit& jit);

// The code must have been compiled with a record of its emitters.
Failure blame_image(const Divergence& flaw, const emulator::CodeMap& code,
                    const host::HostedJit& jit);

}  // namespace jitcheck::oracle
