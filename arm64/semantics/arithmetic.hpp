// Additions, multiplications, divisions and conditional operations.
#pragma once

#include <utility>

#include "arm64/semantics/bitwise.hpp"

namespace jitcheck::arm64 {

template <class W>
std::pair<W, Flags<W>> add_or_subtract(const W& first, const W& second, bool subtracts,
                                       unsigned width) {
  const W left = zero_extend(first, width);
  const W right = zero_extend(second, width);
  const W result = zero_extend(subtracts ? left - right : left + right, width);
  const Truth<W> negative = sign_of(result, width);
  if (subtracts) {
    const Truth<W> less = less_signed(sign_extend(left, width), sign_extend(right, width));
    return {result, {negative, equal(left, right), !less_unsigned(left, right), negative != less}};
  }
  return {result,
          {negative, equal(result, 0), less_unsigned(result, left),
           sign_of((left ^ result) & (right ^ result), width)}};
}

// `plain_destination` is what Rd 31 means when the flags are not set.
template <class M, class W>
Outcome finish_add_sub(Operands<M>& op, const W& left, const W& right,
                       Register31 plain_destination) {
  const auto [result, flags] = add_or_subtract(left, right, op.flag(30), op.width());
  if (!op.flag(29)) return op.set(kRd, result, plain_destination);
  op.machine.set_flags(flags);
  return op.set(kRd, result);
}

template <class M>
Outcome add_sub_immediate(Operands<M>& op) {
  const auto immediate = op.bits(10, 12);
  return finish_add_sub(op, op.x_or_sp(kRn),
                        select(equal(op.bits(22, 1), 1), shift_left(immediate, 12), immediate),
                        Register31::stack_pointer);
}

template <class M>
Outcome add_sub_shifted(Operands<M>& op) {
  if (op.choice(22, 2) == 3 || (op.width() == 32 && op.flag(15))) return Outcome::undefined;
  return finish_add_sub(op, op.x(kRn), shifted_operand(op), Register31::zero);
}

template <class M>
Outcome add_sub_extended(Operands<M>& op) {
  const unsigned amount = op.choice(10, 3);
  if (amount > 4) return Outcome::undefined;
  return finish_add_sub(op, op.x_or_sp(kRn),
                        shift_left(extend(op.x(kRm), op.choice(13, 3)), amount),
                        Register31::stack_pointer);
}

template <class M>
Outcome add_sub_with_carry(Operands<M>& op) {
  using W = typename M::Value;
  const unsigned width = op.width();
  const W left = zero_extend(op.x(kRn), width);
  const W right = zero_extend(op.flag(30) ? ~op.x(kRm) : op.x(kRm), width);
  const Truth<W> carry = op.machine.flags().carry;
  const W result = zero_extend(left + right + select(carry, W(1), W(0)), width);
  if (op.flag(29)) {
    op.machine.set_flags({sign_of(result, width), equal(result, 0),
                          less_unsigned(result, left) || (carry && equal(result, left)),
                          sign_of((left ^ result) & (right ^ result), width)});
  }
  return op.set(kRd, result);
}

template <class M>
Outcome conditional_compare(Operands<M>& op) {
  const auto holds = op.condition_holds(12);
  const auto right = op.flag(11) ? op.bits(kRm, 5) : op.x(kRm);
  const auto compared = add_or_subtract(op.x(kRn), right, op.flag(30), op.width()).second;
  const auto pick = [&](const auto& computed, unsigned bit) {
    return (holds && computed) || (!holds && equal(op.bits(bit, 1), 1));
  };
  op.machine.set_flags({pick(compared.negative, 3), pick(compared.zero, 2), pick(compared.carry, 1),
                        pick(compared.overflow, 0)});
  return Outcome::done;
}

template <class M>
Outcome conditional_select(Operands<M>& op) {
  const auto otherwise = (op.flag(30) ? ~op.x(kRm) : op.x(kRm)) + op.bits(10, 1);
  return op.set(kRd, zero_extend(select(op.condition_holds(12), op.x(kRn), otherwise), op.width()));
}

template <class M>
Outcome divide(Operands<M>& op) {
  return op.set(kRd, op.flag(10) ? divide_signed(op.x(kRn), op.x(kRm), op.width())
                                 : divide_unsigned(op.x(kRn), op.x(kRm), op.width()));
}

template <class M, class W>
Outcome accumulate(Operands<M>& op, const W& product) {
  return op.set(kRd,
                zero_extend(op.flag(15) ? op.x(kRa) - product : op.x(kRa) + product, op.width()));
}

template <class M>
Outcome multiply_add(Operands<M>& op) {
  return accumulate(op, multiply(op.x(kRn), op.x(kRm), op.width()));
}

template <class M>
Outcome multiply_add_long(Operands<M>& op) {
  const unsigned option = op.flag(23) ? 2 : 6;
  return accumulate(op, multiply(extend(op.x(kRn), option), extend(op.x(kRm), option), 64));
}

template <class M>
Outcome multiply_high(Operands<M>& op) {
  using W = typename M::Value;
  if (op.machine.decide(!op.is_31(kRa))) return Outcome::unpredictable;
  const W left = op.x(kRn);
  const W right = op.x(kRm);
  const auto part = [&](unsigned left_at, unsigned right_at) {
    return multiply(field(left, left_at, 32), field(right, right_at, 32), 64);
  };
  const W middle = part(32, 0) + shift_right(part(0, 0), 32);
  const W other = part(0, 32) + zero_extend(middle, 32);
  const W high = part(32, 32) + shift_right(middle, 32) + shift_right(other, 32);
  if (op.flag(23)) return op.set(kRd, high);
  return op.set(
      kRd, high - (shift_right_signed(left, 63) & right) - (shift_right_signed(right, 63) & left));
}

template <class M>
Outcome pc_relative_address(Operands<M>& op) {
  const auto offset = shift_left(op.signed_bits(5, 19), 2) | op.bits(29, 2);
  const auto pc = op.machine.pc();
  return op.set(kRd, op.flag(31) ? (pc & ~mask_of(12)) + shift_left(offset, 12) : pc + offset);
}

}  // namespace jitcheck::arm64
