// What one run of the reference interpreter did.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// A number, a pointer into a stack frame, or undefined. Where a frame lies is the JIT's choice,
// so such a pointer is kept as the frame and an offset from its r10.
struct Value {
  static constexpr std::int32_t kNumber = -1;
  static constexpr std::int32_t kUndefined = -2;
  // Addresses in code can be copied and jumped to, but have no value to compare.
  static constexpr std::int32_t kCode = -3;

  Word bits = 0;
  std::int32_t frame = kUndefined;  // else an index into Trace::frames

  static Value number(Word bits) { return {bits, kNumber}; }
  [[nodiscard]] bool is_defined() const { return frame >= kNumber; }
  [[nodiscard]] bool is_number() const { return frame == kNumber; }
  [[nodiscard]] bool is_in_frame() const { return frame >= 0; }
};

using RegisterFile = std::array<Value, kRegisterCount>;

struct Event {
  enum class Type : std::uint8_t { read, write, atomic, helper, call, tail_call, exit };

  Type type = Type::exit;
  std::uint8_t size = 0;
  bool stands_alone = false;
  bool faults = false;       // an access, which is then skipped
  bool by_kernel = false;    // the call of a callback; or a write that inlined code may make
  std::uint8_t unwound = 0;  // a tail call is also a throw, after this many frames have ended
  Location at;
  std::uint32_t step = 0;     // instructions run before this one
  std::uint32_t segment = 0;  // calls, branches and atomics run before this one
  // For a call or tail call, the frame that it makes; for a helper, an index into `helper_calls`.
  std::uint32_t index = 0;
  Value address;
  Value value;  // written, or returned
  Value old;    // what an atomic found
};

// What a helper that acts has done. The emulator does the same, and so needs no maps of its own.
struct HelperEffect {
  struct Write {
    Register through = 0;  // the argument that points there; 0 if `address` does
    Word address = 0;
    Bytes bytes;
  };
  Word result = 0;
  bool returns_r1 =
      false;  // in place of that result, as only the emulator knows where the stack lies
  std::vector<Write> writes;
  std::optional<std::size_t> streamed_from;  // its result, and then its buffer
  std::optional<std::uint32_t> missed_in;    // the hash that lacks the key
};

struct HelperCall {
  std::uint32_t id = 0;
  // As the callee must find them, in the bits of their types.
  std::array<Value, kRegisterArguments> arguments;
  std::vector<Value> stack_arguments;
};

enum class TailCallOutcome : std::uint8_t { none, taken, bad_index, over_limit, empty_slot };

// The state before an instruction.
struct Step {
  Location at;
  RegisterFile registers;
  unsigned nesting = 0;
  TailCallOutcome tail_call = TailCallOutcome::none;
};

struct Trace {
  std::vector<Event> events;
  std::vector<HelperCall> helper_calls;
  std::map<unsigned, HelperEffect> effects;   // by the ordinal of the call
  std::vector<HelperEffect> builtin_effects;  // of the calls of builtins that are not inlined
  std::vector<Location> frames;               // the function of each frame, in order of entry
  std::vector<Step> steps;                    // only if asked for
  std::vector<Location> path;                 // likewise
  std::uint32_t step_count = 0;
  unsigned tail_calls = 0;
  unsigned deepest_nesting = 0;
  std::uint8_t tail_call_outcomes = 0;  // one bit each
  Value result;
};

}  // namespace jitcheck::bpf
