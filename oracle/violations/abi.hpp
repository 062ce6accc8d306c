// What the kernel around a program relies on.
#pragma once

#include <optional>

#include "oracle/violations/failure.hpp"
#include "oracle/violations/frame_map.hpp"

namespace jitcheck::oracle {

// Each gives the kind, symptom, rule and message of what is wrong.
std::optional<Divergence> check_access(const emulator::Event& access,
                                       const arm64::Effects& effects);
std::optional<Divergence> check_call(const emulator::Snapshot& state, const FrameMap& frames);
std::optional<Divergence> check_return(const emulator::Event& event,
                                       const emulator::Snapshot& state, const FrameMap& frames);

}  // namespace jitcheck::oracle
