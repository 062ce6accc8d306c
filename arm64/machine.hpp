// The vocabulary between the A64 semantics and a machine that they run on. With W as its word type
// `Value`, a machine offers:
//
//   bool decide(Truth<W>), Word choose(W)    give a concrete answer; a symbolic machine forks here
//   W simplify(W)                            an equal value, which a solver may find easier
//   W read(W number, Register31), void write(W number, Register31, W value)
//   Flags<W> flags(), void set_flags(Flags<W>)
//   W pc(), void branch(W target, Branch), void branch_if(Truth<W>, W target)
//   W load(W address, Access), void store(W address, Access, W value)
//   W store_exclusive(W address, Access, W value)      gives the status: 0 if it stored
//   void use_stack_pointer_if(Truth<W>)                as the base of an access
//   void barrier(Barrier), void hint(Word number), W system_register(Word encoding)
#pragma once

#include <cstdint>

#include "support/word.hpp"

namespace jitcheck::arm64 {

constexpr unsigned kFrameRegister = 29;
constexpr unsigned kLinkRegister = 30;
constexpr unsigned kStackPointer = 31;
constexpr unsigned kRegisterCount = 32;
constexpr unsigned kArgumentRegisters = 8;  // AAPCS64 has any further arguments at SP
constexpr unsigned kFirstCalleeSaved = 18;  // the kernel keeps x18 for its shadow call stack

// What register number 31 means in an operand.
enum class Register31 : std::uint8_t { zero, stack_pointer };

template <class W>
struct Flags {
  Truth<W> negative, zero, carry, overflow;
};

enum class Branch : std::uint8_t { none, direct, direct_call, indirect, indirect_call, ret };

struct Access {
  unsigned size = 0;
  bool acquire = false;
  bool release = false;
  bool exclusive = false;
  bool atomic = false;  // half of one read-modify-write
};

// `full` orders all accesses in at least the inner shareable domain.
enum class Barrier : std::uint8_t { full, loads, stores, other };

enum class Outcome : std::uint8_t {
  done,
  trap,           // BRK, UDF and calls to a higher exception level
  undefined,      // reserved within a class that is modelled
  unpredictable,  // CONSTRAINED UNPREDICTABLE
  reserved,       // an option that works today, but that software must not rely on
  unknown,        // not modelled, such as SIMD
};

// Bits 20 to 5 of MRS.
constexpr Word kSpEl0 = 0xc208;
constexpr Word kTpidrEl1 = 0xc684;
constexpr Word kTpidrEl2 = 0xe682;

constexpr std::uint32_t kNop = 0xd503201f;
constexpr std::uint32_t kSpeculationBarrier = 0xd50330ff;
constexpr std::uint32_t kHvc = 0xd4000002, kSmc = 0xd4000003;

// Whether a word may follow that branch through that register, on a page that BTI guards.
constexpr bool is_landing_pad(std::uint32_t word, Branch branch, Word through) {
  constexpr std::uint32_t kBtiC = 0xd503245f, kBtiJ = 0xd503249f, kBtiJc = 0xd50324df;
  constexpr std::uint32_t kPaciasp = 0xd503233f, kPacibsp = 0xd503237f;
  const bool takes_calls = word == kBtiC || word == kBtiJc || word == kPaciasp || word == kPacibsp;
  if (branch == Branch::indirect_call) return takes_calls;
  if (branch != Branch::indirect) return true;
  return word == kBtiJ || word == kBtiJc || (takes_calls && (through == 16 || through == 17));
}

}  // namespace jitcheck::arm64
