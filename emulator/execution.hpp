// What one run of emitted code did.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bpf/isa/instruction.hpp"
#include "emulator/engine.hpp"
#include "kernel/hosted/hosted_jit.hpp"

namespace jitcheck::emulator {

// The arm64 register of each BPF register, where it is known.
using RegisterMap = std::array<std::optional<unsigned>, bpf::kRegisterCount>;

struct Event {
  enum class Type : std::uint8_t {
    read,
    write,
    helper,     // any call out of the images
    call,       // of a function in an image
    tail_call,  // a jump to a prologue, or to another function
    ret,
    // These end the run.
    wild_jump,
    illegal_instruction,
    out_of_time,
  };

  Type type = Type::read;
  std::uint8_t size = 0;
  bool faults = false;                 // an access that ends the run
  bool is_skipped = false;             // it faults, and the handler lets the run go on
  std::optional<Violation> violation;  // what is illegal, if not the word itself
  std::uint32_t lap = 0;       // backward jumps taken so far, but for those within an instruction
  std::uint32_t step = 0;      // an index into Execution::steps
  std::uint32_t snapshot = 0;  // an index into Execution::snapshots, for calls and returns
  Word pc = 0;
  Word address = 0;  // accessed or jumped to
  Word value = 0;    // written; if it is skipped, the entry of the exception table
  Word stack_pointer = 0;
  Word frame_pointer = 0;  // the register that holds r10, if that is known

  [[nodiscard]] bool is_access() const { return type == Type::read || type == Type::write; }
};

// The state as control passes to or from a function.
struct Snapshot {
  Registers registers{};
  std::array<Word, 2> frame_record{};  // what x29 points to, if that is on the stack
  std::vector<Word> stack_arguments;   // at the call of a kfunc, where AAPCS64 has them
};

// The state before an instruction.
struct Step {
  Word pc = 0;
  Registers registers{};
};

// A fault that the tree's handler has let the run go on from.
struct Fault : host::HandledFault {
  Word pc = 0;
};

struct Execution {
  // The first is the kernel's call. Unless the run fails, the last is the return from it.
  std::vector<Event> events;
  std::vector<Snapshot> snapshots;
  std::vector<Fault> faults;
  std::vector<Step> steps;         // only if traced
  std::vector<Range> last_blocks;  // of a classic program: those that end in an exit or epilogue
};

}  // namespace jitcheck::emulator
