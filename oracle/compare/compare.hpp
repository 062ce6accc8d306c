// Compares the reference interpreter's trace with the emulator's, event by event.
#pragma once

#include <optional>

#include "oracle/execute/runner.hpp"
#include "oracle/violations/failure.hpp"
#include "oracle/violations/frame_map.hpp"

namespace jitcheck::oracle {

// One input, run on both sides.
struct TracePair {
  const CompiledCase& compiled;
  const emulator::CodeMap& code;
  std::size_t input;
  const emulator::Execution& execution;
  const emulator::AddressSpace& address_space;
  const bpf::TreeFeatures& features;

  [[nodiscard]] const bpf::Case& test_case() const { return *compiled.test_case; }
  [[nodiscard]] const bpf::Trace& trace() const { return compiled.reference.traces[input]; }
};

struct Comparison {
  std::optional<Divergence> divergence;
  FrameMap frames;  // as they were at the divergence
};

// docs/comparing.md says what must agree.
Comparison compare(const TracePair& traces);

}  // namespace jitcheck::oracle
