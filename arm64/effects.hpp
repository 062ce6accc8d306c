// Says which registers and memory an A64 word uses, without running it.
#pragma once

#include <cstdint>

#include "arm64/machine.hpp"

namespace jitcheck::arm64 {

// One bit each for x0 to x30 and SP, and then one for the flags.
using RegisterSet = std::uint64_t;
constexpr unsigned kFlagsBit = kRegisterCount;
constexpr RegisterSet just(unsigned reg) { return RegisterSet{1} << reg; }

// What a word does whatever the machine's state.
struct Effects {
  Outcome outcome = Outcome::unknown;
  Branch branch = Branch::none;
  bool conditional = false;
  bool loads = false;
  bool stores = false;
  bool indivisible = false;    // exclusive or atomic
  std::uint8_t alignment = 1;  // that its address must have
  bool through_stack_pointer = false;
  std::int32_t stack_pointer_move = 0;  // by its writeback
  RegisterSet reads = 0;
  RegisterSet address_reads = 0;
  RegisterSet writes = 0;
};

Effects effects_of(std::uint32_t word, bool has_lse = true);

// Whether it writes all 64 bits of what it reads, unchanged.
bool is_move(std::uint32_t word);

// MOVZ, MOVN or MOVK.
constexpr bool is_move_wide(std::uint32_t word) { return (word & 0x1f800000) == 0x12800000; }

}  // namespace jitcheck::arm64
