#include "solver/ir/arithmetic.hpp"

#include <bit>

namespace jitcheck::solver::ir {
namespace {

Term bit_count(Term value, unsigned bits) {
  if (bits == 1) return value & 1;
  // The select hides each half from the normal form of sums, which would chain 64 adders.
  const Term sum =
      bit_count(value, bits / 2) + bit_count(shift_right(value, bits / 2), bits - (bits / 2));
  return select(equal(sum, 0), 0, sum);
}

Term zeros_before_first_one(Term value, unsigned bits, bool from_top) {
  Term count = bits;
  for (unsigned zeros = bits; zeros-- > 0;) {
    count = select(Condition::from_bit(field(value, from_top ? bits - 1 - zeros : zeros, 1)), zeros,
                   count);
  }
  return count;
}

Term reversed_bits(Term value, unsigned bits) {
  Term reversed = 0;
  for (unsigned bit = 0; bit < bits; ++bit)
    reversed = shift_left(reversed, 1) | field(value, bit, 1);
  return reversed;
}

Term funnel_right(Term high, Term low, Term count, unsigned bits) {
  return shift_right(zero_extend(low, bits), count) | shift_left(high, Term(bits) - count);
}

Term scaled(Term index, Word scale) {
  return std::has_single_bit(scale) ? shift_left(index, std::countr_zero(scale))
                                    : multiply(index, scale, 64);
}

// C's division rounds towards zero; by a power of two that takes no divider.
Term signed_quotient(Term left, Term right, unsigned bits) {
  if (!right.is_constant() || as_signed(right.constant()) <= 0 ||
      !std::has_single_bit(right.constant())) {
    return divide_signed(left, right, bits);
  }
  return shift_right_signed(left + (shift_right_signed(left, 63) & (right.constant() - 1)),
                            std::countr_zero(right.constant()));
}

Condition overflows(Opcode opcode, Term left, Term right, unsigned bits) {
  const auto is_negative = [&](Term value) {
    return Condition::from_bit(field(value, bits - 1, 1));
  };
  switch (opcode) {
    case Opcode::uadd_overflows: return less_unsigned(sign_extend(left + right, bits), left);
    case Opcode::usub_overflows: return less_unsigned(left, right);
    case Opcode::sadd_overflows:
      return is_negative((left ^ (left + right)) & (right ^ (left + right)));
    case Opcode::ssub_overflows: return is_negative((left ^ right) & (left ^ (left - right)));
    default:
      return !equal(right, 0) &&
             less_unsigned(divide_unsigned(~Word{0}, right, bits), zero_extend(left, bits));
  }
}

Term result_of(const Instruction& instruction, const Operands& operands) {
  const unsigned bits = instruction.bits;
  const Term left = operands[0].bits;
  const Term right = operands.size() > 1 ? operands[1].bits : 0;
  switch (instruction.opcode) {
    case Opcode::add: return left + right;
    case Opcode::sub: return left - right;
    case Opcode::mul:
      if (right.is_constant()) return scaled(left, right.constant());
      return left.is_constant() ? scaled(right, left.constant()) : multiply(left, right, bits);
    case Opcode::udiv: return divide_unsigned(left, right, bits);
    case Opcode::sdiv: return signed_quotient(left, right, bits);
    case Opcode::urem:
      if (right.is_constant() && std::has_single_bit(right.constant()))
        return left & (right.constant() - 1);
      return left - multiply(divide_unsigned(left, right, bits), right, bits);
    case Opcode::srem: return left - multiply(signed_quotient(left, right, bits), right, bits);
    case Opcode::shl: return shift_left(left, right);
    case Opcode::lshr: return shift_right(zero_extend(left, bits), right);
    case Opcode::ashr: return shift_right_signed(left, right);
    case Opcode::bit_and: return left & right;
    case Opcode::bit_or: return left | right;
    case Opcode::bit_xor: return left ^ right;
    case Opcode::eq: return equal(left, right).bit();
    case Opcode::ne: return (!equal(left, right)).bit();
    case Opcode::ult: return less_unsigned(left, right).bit();
    case Opcode::ule: return (!less_unsigned(right, left)).bit();
    case Opcode::slt: return less_signed(left, right).bit();
    case Opcode::sle: return (!less_signed(right, left)).bit();
    case Opcode::convert:
    case Opcode::freeze: return left;
    case Opcode::zero_extend: return zero_extend(left, instruction.operand_bits);
    case Opcode::select: return select(truth_of(operands[0]), right, operands[2].bits);
    case Opcode::count_ones: return bit_count(left, bits);
    case Opcode::leading_zeros: return zeros_before_first_one(left, bits, true);
    case Opcode::trailing_zeros: return zeros_before_first_one(left, bits, false);
    case Opcode::swap_bytes: return reverse_bytes(left, bits / 8);
    case Opcode::reverse_bits: return reversed_bits(left, bits);
    case Opcode::funnel_left:
      return funnel_right(left, right, Term(bits) - (operands[2].bits & (bits - 1)), bits);
    case Opcode::funnel_right:
      return funnel_right(left, right, operands[2].bits & (bits - 1), bits);
    case Opcode::absolute: return select(less_signed(left, 0), Term(0) - left, left);
    case Opcode::umin: return select(less_unsigned(left, right), left, right);
    case Opcode::umax: return select(less_unsigned(left, right), right, left);
    case Opcode::smin: return select(less_signed(left, right), left, right);
    case Opcode::smax: return select(less_signed(left, right), right, left);
    case Opcode::element_address: {
      Term address = left;
      for (std::size_t index = 1; index < operands.size(); ++index)
        address = address + scaled(operands[index].bits, instruction.numbers[index]);
      return address;
    }
    default: return overflows(instruction.opcode, left, right, instruction.operand_bits).bit();
  }
}

// The kernel is built with -fno-strict-overflow, so sums wrap and are never poison.
Condition makes_poison(const Instruction& instruction, const Operands& operands) {
  const auto is_lowest = [&] { return equal(operands[0].bits, ~mask_of(instruction.bits - 1)); };
  switch (instruction.opcode) {
    case Opcode::shl:
    case Opcode::lshr:
    case Opcode::ashr: return !less_unsigned(operands[1].bits, instruction.bits);
    case Opcode::udiv:
    case Opcode::urem: return equal(operands[1].bits, 0);
    case Opcode::sdiv:
    case Opcode::srem:
      return equal(operands[1].bits, 0) || (equal(operands[1].bits, ~Word{0}) && is_lowest());
    case Opcode::leading_zeros:
    case Opcode::trailing_zeros: return truth_of(operands[1]) && equal(operands[0].bits, 0);
    case Opcode::absolute: return truth_of(operands[1]) && is_lowest();
    default: return false;
  }
}

}  // namespace

void compute_into(std::span<Value> locals, const Instruction& instruction) {
  const Operands operands{instruction.operands, locals};
  Value result{sign_extend(result_of(instruction, operands), instruction.bits),
               makes_poison(instruction, operands)};
  if (instruction.opcode == Opcode::select) {
    result.poison = operands[0].poison ||
                    Condition::from_bit(select(truth_of(operands[0]), operands[1].poison.bit(),
                                               operands[2].poison.bit()));
  } else {
    // A frozen poison is some value, and not the one computed here, so it stays poison too.
    for (std::size_t index = 0; index < operands.size(); ++index) {
      const Condition poison = operands[index].poison;
      if (!poison.is_surely(false)) result.poison = result.poison || poison;
    }
  }
  locals[instruction.result] = result;
}

}  // namespace jitcheck::solver::ir
