// The numbers that a tree gives to what only its verifier makes: two registers, some opcodes and
// some modes. They are no part of the user ABI, and a tree may change them.
#pragma once

#include "bpf/isa/encoding.hpp"

namespace jitcheck::bpf {

// By default, those that the table of forms has.
struct Numbering {
  Register auxiliary = kAuxiliary;    // BPF_REG_AX
  Register parameters = kParameters;  // BPF_REG_PARAMS
  std::uint8_t tail_call = 0xf0;      // BPF_TAIL_CALL
  std::uint8_t barrier = 0xc0;        // BPF_NOSPEC
  std::uint8_t probed = 0x20;         // BPF_PROBE_MEM
  std::uint8_t probed_signed = 0x40;  // BPF_PROBE_MEMSX
  std::uint8_t arena = 0xa0;          // BPF_PROBE_MEM32
  std::uint8_t arena_signed = 0xc0;   // BPF_PROBE_MEM32SX
  std::uint8_t arena_atomic = 0xe0;   // BPF_PROBE_ATOMIC
  std::int16_t this_cpu = -1;         // BPF_ADDR_PERCPU

  // The slot that a JIT gets for that form, with zero for each operand.
  [[nodiscard]] Slot slot_for(const Form& form) const;

  // Like bpf::encode(), but for a JIT.
  void encode(const Unlinked& unlinked, std::vector<Slot>& slots) const;
  // The instruction that starts the slots which a JIT has got, if it has one of these forms. It
  // ignores the fields in which a verifier leaves notes.
  [[nodiscard]] std::optional<Unlinked> decode(std::span<const Slot> slots,
                                               std::span<const Form* const> forms) const;
};

}  // namespace jitcheck::bpf
