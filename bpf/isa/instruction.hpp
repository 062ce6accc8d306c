// One BPF instruction: a form from the table of forms, and its operands.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "bpf/isa/form.hpp"

namespace jitcheck::bpf {

using Register = std::uint8_t;
constexpr Register kFramePointer = 10;
// BPF_REG_AX, which only lowered programs have. A tree may give it another number.
constexpr Register kAuxiliary = 11;
// The base of stack arguments, in their encoding. It holds no value, and is no operand here.
constexpr Register kParameters = 11;
constexpr unsigned kRegisterCount = 12;

// A set of registers, one bit each.
using Registers = std::uint16_t;
constexpr Registers only(unsigned reg) { return static_cast<Registers>(1U << reg); }
constexpr bool includes(Registers set, unsigned reg) { return (set & only(reg)) != 0; }
constexpr Registers kArguments = 0b111110;
constexpr Registers kCallerSaved = kArguments | only(0) | only(kAuxiliary);

// Operands that its form does not have are zero.
struct Instruction {
  const Form* form = nullptr;
  Register dst = 0;
  Register src = 0;
  std::int16_t off = 0;
  std::int64_t imm = 0;
  // An index, so that edits cannot break it: of an instruction in this function, a function in
  // this program, or an array or region in this case.
  std::uint32_t target = 0;
  std::uint32_t line = 0;  // in the file that it came from, if any

  [[nodiscard]] Kind kind() const { return form->kind; }
  [[nodiscard]] unsigned slots() const { return form->is_wide() ? 2 : 1; }
  // The register that holds the address of a load, store or atomic.
  [[nodiscard]] Register base() const {
    return kind() == Kind::load || kind() == Kind::load_context ? src : dst;
  }
  // Which stack argument it loads or stores, from 0.
  [[nodiscard]] unsigned argument() const { return (std::abs(off) / 8) - 1; }
  // The registers whose values it needs. A call may pass more.
  [[nodiscard]] Registers inputs() const;
  // The register that it gives a value.
  [[nodiscard]] std::optional<Register> output() const;
  // Accesses on either side of it may not be merged or reordered.
  [[nodiscard]] bool ends_segment() const;

  bool operator==(const Instruction& other) const {
    return form == other.form && dst == other.dst && src == other.src && off == other.off &&
           imm == other.imm && target == other.target;
  }
};

// Short ways to write instructions in C++.
inline Instruction with_imm(const Form& form, Register dst, std::int64_t imm) {
  return {.form = &form, .dst = dst, .imm = imm};
}
inline Instruction with_src(const Form& form, Register dst, Register src) {
  return {.form = &form, .dst = dst, .src = src};
}

inline Instruction copy_of(Register dst, Register src) {
  return with_src(form_named("mov64_reg"), dst, src);
}
// The shortest that sets all 64 bits.
Instruction constant(Register dst, std::uint64_t value);
inline Instruction region_pointer(Register dst, std::uint32_t region, std::int64_t offset = 0) {
  return {.form = &form_named("lddw_region"), .dst = dst, .imm = offset, .target = region};
}

// The first slot of each instruction, and then the number of slots.
std::vector<std::uint32_t> slot_positions(std::span<const Instruction> code);

}  // namespace jitcheck::bpf
