// Tells libFuzzer what is new in the emitted code, which the JIT's branches do not show.
#pragma once

#include <cstdint>
#include <span>

#include "oracle/execute/runner.hpp"

namespace jitcheck::fuzz {

// Marks what is notable in a compiled case beyond the JIT's own branches: which arm64 instructions
// each BPF form became, the shape of each frame, and how calls and tail calls went.
void mark_features(const oracle::CompiledCase& compiled, std::span<std::uint8_t> counters);

}  // namespace jitcheck::fuzz
