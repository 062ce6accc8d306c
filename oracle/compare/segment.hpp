// Compares the memory accesses of a segment: the code between two calls, branches or atomics.
#pragma once

#include <span>

#include "oracle/violations/frame_map.hpp"

namespace jitcheck::oracle {

using Accesses = std::vector<const emulator::Event*>;

bool same_place(const bpf::Event& expected, const emulator::Event& actual, const FrameMap& frames);

// Whether both sides read the same bytes, and leave the same values in the same bytes. Between one
// call, branch or atomic and the next, a JIT may merge, split and reorder accesses.
bool same_effect(std::span<const bpf::Event> expected, const Accesses& actual, FrameMap& frames);

}  // namespace jitcheck::oracle
