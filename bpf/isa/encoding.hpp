// Instructions as the 8-byte slots that the kernel takes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "bpf/isa/instruction.hpp"

namespace jitcheck::bpf {

// Laid out like the kernel's struct bpf_insn.
struct Slot {
  std::uint8_t opcode = 0;
  std::uint8_t dst : 4 = 0;
  std::uint8_t src : 4 = 0;
  std::int16_t off = 0;
  std::int32_t imm = 0;
  bool operator==(const Slot&) const = default;
};
static_assert(sizeof(Slot) == 8);

constexpr Register kPseudoCall = 1;      // in `src`: a call to a subprogram
constexpr Register kPseudoFunction = 4;  // the address of one

// An instruction whose jump or call target is still a distance in slots from its end.
struct Unlinked {
  Instruction instruction;
  std::int64_t distance = 0;
};

// Whether a jump of this form can go that far.
bool reaches(const Form& form, std::int64_t distance);

// From its end, if the slot is a jump, a branch or a may_goto.
std::optional<std::int64_t> jump_distance(const Slot& slot);
// The slots among them at which their direct jumps land.
std::vector<std::uint32_t> jump_targets_in(std::span<const Slot> slots);

void encode(const Unlinked& unlinked, std::vector<Slot>& slots);

// The operands that `form` would have, whether or not the other fields fit it.
Unlinked read_operands(const Form& form, std::span<const Slot> slots);
// The instruction that starts `slots`; nothing if it is unknown or sets a reserved field.
std::optional<Unlinked> decode(std::span<const Slot> slots);

}  // namespace jitcheck::bpf
