#include "probe/formula.hpp"

#include <array>

#include "support/format.hpp"

namespace jitcheck::probe {
namespace {

using Op = Formula::Op;

Word apply(Op op, Word left, Word right) {
  switch (op) {
    case Op::add: return left + right;
    case Op::subtract: return left - right;
    case Op::multiply: return left * right;
    case Op::bit_and: return left & right;
    case Op::bit_or: return left | right;
    case Op::bit_xor: return left ^ right;
    case Op::shift_left: return shift_left(left, right);
    default: return shift_right(left, right);
  }
}

}  // namespace

Formula Formula::combine(Op op, Formula left, Formula right) {
  if (right.op == Op::constant) {
    if (left.op == Op::constant) return constant(apply(op, left.number, right.number));
    if (op == Op::subtract) return left.plus(0 - right.number);
    if (right.number == 0 && op != Op::multiply && op != Op::bit_and) return left;
    if (op == Op::add && left.op == Op::address) return {Op::address, left.number + right.number};
    if (op == Op::add && left.is_sum_with_constant())
      return left.operands[0].plus(left.operands[1].number + right.number);
  }
  return {op, 0, {std::move(left), std::move(right)}};
}

Formula Formula::narrowed(unsigned bits, bool is_signed) const {
  if (bits >= 64 || bits == 0) return *this;
  const Word sign = is_signed ? Word{1} << (bits - 1) : 0;
  return with(Op::bit_and, mask_of(bits)).with(Op::bit_xor, sign).with(Op::subtract, sign);
}

std::string print_formula(const Formula& formula,
                          const std::function<std::string(const Formula&, std::string)>& spell) {
  constexpr std::array kSigns{"+", "-", "*", "&", "|", "^", "<<", ">>"};
  const auto operand = [&](std::size_t index) {
    const Formula& part = formula.operands[index];
    const std::string text = print_formula(part, spell);
    return part.op == Op::constant || part.op == Op::reg || part.op == Op::load ? text
                                                                                : "(" + text + ")";
  };
  if (formula.op == Op::constant) {
    return formula.number < 0x10000 ? std::to_string(formula.number)
                                    : std::format("{:#x}", formula.number);
  }
  if (formula.op <= Op::load) return spell(formula, formula.op == Op::load ? operand(0) : "");
  if (formula.is_sum_with_constant() && as_signed(formula.operands[1].number) < 0)
    return std::format("{} - {}", operand(0), 0 - formula.operands[1].number);
  return std::format("{} {} {}", operand(0),
                     kSigns[static_cast<int>(formula.op) - static_cast<int>(Op::add)], operand(1));
}

std::optional<Word> evaluate(const Formula& formula, const Fetcher& fetch) {
  if (formula.op == Op::constant) return formula.number;
  std::array<Word, 2> values{};
  for (std::size_t index = 0; index < formula.operands.size(); ++index) {
    const auto value = evaluate(formula.operands[index], fetch);
    if (!value) return std::nullopt;
    values[index] = *value;
  }
  if (formula.op <= Op::load) return fetch(formula, values[0]);
  return apply(formula.op, values[0], values[1]);
}

}  // namespace jitcheck::probe
