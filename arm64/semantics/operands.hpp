// Reads the fields of an A64 word, and the registers that they name.
#pragma once

#include "arm64/machine.hpp"

namespace jitcheck::arm64 {

// Where register fields start in a word.
constexpr unsigned kRd = 0, kRt = 0, kRn = 5, kRa = 10, kRt2 = 10, kRm = 16, kRs = 16;

// A word and the machine that it runs on.
template <class Machine>
struct Operands {
  using W = typename Machine::Value;

  Machine& machine;
  W word;

  [[nodiscard]] W bits(unsigned lowest, unsigned count) const { return field(word, lowest, count); }
  [[nodiscard]] W signed_bits(unsigned lowest, unsigned count) const {
    return sign_extend(bits(lowest, count), count);
  }
  bool flag(unsigned bit) { return machine.decide(equal(bits(bit, 1), 1)); }
  unsigned choice(unsigned lowest, unsigned count) {
    return static_cast<unsigned>(machine.choose(bits(lowest, count)));
  }
  unsigned width() { return flag(31) ? 64 : 32; }

  [[nodiscard]] Truth<W> is_31(unsigned reg) const { return equal(bits(reg, 5), 31); }
  [[nodiscard]] Truth<W> same(unsigned reg, unsigned other) const {
    return equal(bits(reg, 5), bits(other, 5));
  }
  W x(unsigned reg) { return machine.read(bits(reg, 5), Register31::zero); }
  W x_or_sp(unsigned reg) { return machine.read(bits(reg, 5), Register31::stack_pointer); }
  Outcome set(unsigned reg, const W& value, Register31 meaning = Register31::zero) {
    machine.write(bits(reg, 5), meaning, value);
    return Outcome::done;
  }

  Truth<W> condition_holds(unsigned lowest) {
    const unsigned code = choice(lowest, 4);
    const auto [negative, zero, carry, overflow] = machine.flags();
    const auto positive_form = [&]() -> Truth<W> {
      switch (code >> 1) {
        case 0: return zero;
        case 1: return carry;
        case 2: return negative;
        case 3: return overflow;
        case 4: return carry && !zero;
        case 5: return negative == overflow;
        case 6: return negative == overflow && !zero;
        default: return true;
      }
    };
    return code % 2 == 1 && code != 15 ? !positive_form() : positive_form();
  }
};

// The option field of an extended register: UXTB to UXTX, then SXTB to SXTX.
template <class W>
W extend(const W& value, unsigned option) {
  const unsigned bits = 8U << (option % 4);
  return option < 4 ? zero_extend(value, bits) : sign_extend(value, bits);
}

}  // namespace jitcheck::arm64
