// What the functions of builtins.hpp do, for the reference interpreter.
#pragma once

#include "bpf/isa/builtins.hpp"
#include "bpf/reference/helpers.hpp"

namespace jitcheck::bpf {

// The most turns of bpf_loop, and the most numbers of an iterator.
constexpr Word kMaxLoopTurns = 1 << 23;

struct BuiltinResult {
  Value result;
  HelperEffect effect;
};

// Throws InvalidCase through `memory`.
BuiltinResult call_builtin(Builtin builtin, const RegisterFile& registers, const Case& test_case,
                           const Input& input, Helpers& helpers, HelperMemory& memory);

}  // namespace jitcheck::bpf
