// Logical operations, moves, shifts and bit fields.
#pragma once

#include <optional>

#include "arm64/semantics/operands.hpp"

namespace jitcheck::arm64 {

template <class W>
Truth<W> sign_of(const W& value, unsigned width) {
  return equal(field(value, width - 1, 1), 1);
}

// `count` is below `width`.
template <class W>
W rotate_right(const W& value, const W& count, unsigned width) {
  const W narrow = zero_extend(value, width);
  return zero_extend(shift_right(narrow, count) | shift_left(narrow, W(width) - count), width);
}

// `type` is LSL, LSR, ASR or ROR.
template <class W>
W shift(unsigned type, const W& value, const W& count, unsigned width) {
  switch (type) {
    case 0: return zero_extend(shift_left(value, count), width);
    case 1: return shift_right(zero_extend(value, width), count);
    case 2: return zero_extend(shift_right_signed(sign_extend(value, width), count), width);
    default: return rotate_right(value, count, width);
  }
}

template <class M>
auto shifted_operand(Operands<M>& op) {
  return shift(op.choice(22, 2), op.x(kRm), op.bits(10, 6), op.width());
}

// Bits 0 to `highest` set.
template <class W>
W ones_up_to(const W& highest) {
  return shift_right(W(~Word{0}), highest ^ W(63));
}

// A run of ones, rotated within an element that repeats. Nothing for a reserved encoding.
template <class M, class W = typename M::Value>
std::optional<W> logical_immediate_value(Operands<M>& op) {
  unsigned log_size = 6;
  if (!op.flag(22)) {
    log_size = 5;
    while (log_size > 0 && op.flag(10 + log_size)) --log_size;
  }
  const unsigned size = 1U << log_size;
  if (log_size == 0 || size > op.width()) return std::nullopt;
  const W last_one = op.bits(10, log_size);
  if (op.machine.decide(equal(last_one, size - 1))) return std::nullopt;
  W value = rotate_right(ones_up_to(last_one), op.bits(16, log_size), size);
  for (unsigned filled = size; filled < op.width(); filled *= 2)
    value = value | shift_left(value, filled);
  return value;
}

template <class M, class W>
Outcome finish_logical(Operands<M>& op, const W& right, Register31 plain_destination) {
  const unsigned width = op.width();
  const unsigned operation = op.choice(29, 2);
  const W left = op.x(kRn);
  W result = left & right;
  if (operation == 1) result = left | right;
  if (operation == 2) result = left ^ right;
  result = zero_extend(result, width);
  if (operation != 3) return op.set(kRd, result, plain_destination);
  op.machine.set_flags({sign_of(result, width), equal(result, 0), false, false});
  return op.set(kRd, result);
}

template <class M>
Outcome logical_immediate(Operands<M>& op) {
  const auto value = logical_immediate_value(op);
  if (!value) return Outcome::undefined;
  return finish_logical(op, op.machine.simplify(*value), Register31::stack_pointer);
}

template <class M>
Outcome logical_shifted(Operands<M>& op) {
  if (op.width() == 32 && op.flag(15)) return Outcome::undefined;
  const auto right = shifted_operand(op);
  return finish_logical(op, op.flag(21) ? ~right : right, Register31::zero);
}

template <class M>
Outcome move_wide(Operands<M>& op) {
  const unsigned operation = op.choice(29, 2);
  const unsigned position = op.choice(21, 2) * 16;
  if (operation == 1 || position >= op.width()) return Outcome::undefined;
  auto result = shift_left(op.bits(5, 16), position);
  if (operation == 0) result = ~result;
  if (operation == 3) result = result | (op.x(kRd) & ~(mask_of(16) << position));
  return op.set(kRd, zero_extend(result, op.width()));
}

template <class M>
Outcome bitfield(Operands<M>& op) {
  using W = typename M::Value;
  const unsigned width = op.width();
  const unsigned operation = op.choice(29, 2);
  if (operation == 3 || op.flag(22) != (width == 64) ||
      (width == 32 && (op.flag(21) || op.flag(15)))) {
    return Outcome::undefined;
  }
  // The field ends at source bit imms. It starts at immr and goes to bit 0, or, if that would be
  // above its end, starts at 0 and goes to bit width - immr.
  const W rotation = op.bits(16, 6);
  const W top = op.bits(10, 6);
  const bool inserts = op.machine.decide(less_unsigned(top, rotation));
  const auto move = [&](const W& value, bool is_signed) {
    if (inserts) return shift_left(value, W(width) - rotation);
    return is_signed ? shift_right_signed(value, rotation) : shift_right(value, rotation);
  };
  if (operation == 0) {
    const W spare = top ^ W(63);
    const W extended = shift_right_signed(shift_left(op.x(kRn), spare), spare);
    return op.set(kRd, zero_extend(move(extended, true), width));
  }
  W result = move(op.x(kRn) & ones_up_to(top), false);
  if (operation == 1) result = result | (op.x(kRd) & ~move(ones_up_to(top), false));
  return op.set(kRd, zero_extend(result, width));
}

template <class M>
Outcome extract(Operands<M>& op) {
  using W = typename M::Value;
  const unsigned width = op.width();
  if (op.flag(22) != (width == 64) || (width == 32 && op.flag(15))) return Outcome::undefined;
  const W lowest = op.bits(10, 6);
  const W low = shift_right(zero_extend(op.x(kRm), width), lowest);
  return op.set(kRd, zero_extend(low | shift_left(op.x(kRn), W(width) - lowest), width));
}

template <class M>
Outcome shift_by_register(Operands<M>& op) {
  const unsigned width = op.width();
  return op.set(
      kRd, shift(op.choice(10, 2), op.x(kRn), zero_extend(op.x(kRm), width == 64 ? 6 : 5), width));
}

// RBIT, REV16, REV32 and REV.
template <class M>
Outcome reverse(Operands<M>& op) {
  using W = typename M::Value;
  const unsigned width = op.width();
  const unsigned container = 8U << op.choice(10, 2);
  if (container > width) return Outcome::undefined;
  const W source = op.x(kRn);
  W result = 0;
  for (unsigned at = 0; container == 8 && at < width; ++at) {
    result = result | shift_left(field(source, at, 1), width - 1 - at);
  }
  for (unsigned at = 0; container != 8 && at < width; at += container) {
    result = result | shift_left(reverse_bytes(field(source, at, container), container / 8), at);
  }
  return op.set(kRd, result);
}

// CLZ and CLS.
template <class M>
Outcome count_leading(Operands<M>& op) {
  using W = typename M::Value;
  const bool signs = op.flag(10);
  const unsigned width = op.width() - (signs ? 1 : 0);
  const W source = signs ? op.x(kRn) ^ shift_right(op.x(kRn), 1) : op.x(kRn);
  W count = width;
  for (unsigned bit = 0; bit < width; ++bit) {
    count = select(equal(field(source, bit, 1), 1), W(width - 1 - bit), count);
  }
  return op.set(kRd, count);
}

}  // namespace jitcheck::arm64
