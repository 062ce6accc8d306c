// Where a value is, in a form that can be printed for a tracer or evaluated here.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::probe {

// How to compute a 64-bit word from the registers and memory of a stopped program.
struct Formula {
  enum class Op : std::uint8_t {
    constant,
    reg,      // by its DWARF number
    address,  // in the binary, which may have been moved when it was loaded
    load,     // of `number` bytes
    add,
    subtract,
    multiply,
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right
  };
  Op op = Op::constant;
  Word number = 0;
  std::vector<Formula> operands;

  static Formula constant(Word number) { return {Op::constant, number}; }
  static Formula load(Formula address, unsigned size) {
    return {Op::load, size, {std::move(address)}};
  }
  // It folds constants, so that a sum has at most one, on its right.
  static Formula combine(Op op, Formula left, Formula right);

  [[nodiscard]] Formula with(Op applied, Word right) const {
    return combine(applied, *this, constant(right));
  }
  [[nodiscard]] Formula plus(Word offset) const { return with(Op::add, offset); }
  // Its low bits, as a number of that sign.
  [[nodiscard]] Formula narrowed(unsigned bits, bool is_signed) const;
  [[nodiscard]] bool is_sum_with_constant() const {
    return op == Op::add && operands[1].op == Op::constant;
  }
};

// In C's syntax. `spell` is given each register, address and load, the last with its operand's
// text.
std::string print_formula(const Formula& formula,
                          const std::function<std::string(const Formula&, std::string)>& spell);

// `fetch` is given each register, address and load, the last with its operand's value.
using Fetcher = std::function<std::optional<Word>(const Formula&, Word)>;
std::optional<Word> evaluate(const Formula& formula, const Fetcher& fetch);

}  // namespace jitcheck::probe
