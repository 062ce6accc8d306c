#include "solver/terms/term.hpp"

#include <algorithm>
#include <bit>

#include "solver/terms/evaluate.hpp"
#include "solver/terms/sums.hpp"

namespace jitcheck::solver {
namespace {

using Op = Operation;
using MaybeBit = std::optional<Bit>;

// `compute(graph)` runs once for these operands, which are not both constant.
template <class Compute>
Term make(Op operation, Term left, Term right, Compute compute) {
  Graph& graph = *(left.is_constant() ? right : left).node()->graph;
  return graph.memoized(operation, left, right, 0, [&] { return compute(graph); });
}

// Bits that `known` can work out stay what they are; the others come from a new source.
template <class Known, class Whole>
Term bit_by_bit(Graph& graph, Term left, Term right, Known known, Whole whole) {
  const Bits first = bits_of(left);
  const Bits second = bits_of(right);
  std::array<MaybeBit, 64> found;
  unsigned width = 0;
  // Copies of the sign in both operands give copies of the sign.
  unsigned sign = 63;
  while (sign != 0 && first[sign - 1] == first[63] && second[sign - 1] == second[63]) --sign;
  for (unsigned position = 0; position <= sign; ++position) {
    found[position] = known(first[position], second[position]);
    if (!found[position]) width = position + 1;
  }
  Bits bits = width != 0 ? whole(width) : Bits{};
  for (unsigned position = 0; position < 64; ++position) {
    bits[position] = position > sign ? bits[sign] : found[position].value_or(bits[position]);
  }
  return graph.from_bits(bits);
}

template <class Known>
Term bitwise(Op operation, Term left, Term right, Known known) {
  return make(operation, left, right, [&](Graph& graph) {
    return bit_by_bit(graph, left, right, known,
                      [&](unsigned width) { return graph.apply(operation, width, left, right); });
  });
}

MaybeBit and_bit(Bit left, Bit right) {
  if (left == 0 || right == 0 || left == (right ^ 1)) return 0;
  if (left == 1 || left == right) return right;
  return right == 1 ? MaybeBit(left) : std::nullopt;
}

MaybeBit or_bit(Bit left, Bit right) {
  const MaybeBit neither = and_bit(left ^ 1, right ^ 1);
  return neither ? MaybeBit(*neither ^ 1) : std::nullopt;
}

MaybeBit xor_bit(Bit left, Bit right) {
  return left <= 1 || right <= 1 || left / 2 == right / 2 ? MaybeBit(left ^ right) : std::nullopt;
}

Term shift(Op operation, Term term, Term count) {
  if (count == 0) return term;
  return make(operation, term, count, [&](Graph& graph) {
    if (!count.is_constant()) return graph.from_bits(graph.apply(operation, 64, term, count));
    const Bits bits = bits_of(term);
    const Word distance = std::min<Word>(count.constant(), 64);
    Bits moved{};
    if (operation == Op::shift_left) {
      std::copy(bits.begin(), bits.end() - distance, moved.begin() + distance);
      const Sum sum = combine(0, jitcheck::shift_left(1, distance), term);
      return graph.from_bits(moved, sum.multiples.empty() ? nullptr : &sum);
    }
    moved.fill(operation == Op::shift_right_signed ? bits[63] : 0);
    std::copy(bits.begin() + distance, bits.end(), moved.begin());
    return graph.from_bits(moved);
  });
}

Term product(Op operation, Term left, Term right, unsigned bits) {
  left = zero_extend(left, bits);
  right = zero_extend(right, bits);
  if (left.is_constant() && right.is_constant())
    return compute_word(operation, bits, left.constant(), right.constant(), 0);
  if (right.is_constant() && std::has_single_bit(right.constant()) &&
      operation != Op::divide_signed) {
    const Word count = std::countr_zero(right.constant());
    return operation == Op::multiply ? zero_extend(shift_left(left, count), bits)
                                     : shift_right(left, count);
  }
  Graph& graph = *(left.is_constant() ? right : left).node()->graph;
  const Term result = graph.from_bits(graph.apply(operation, bits, left, right));
  return graph.share_product ? graph.share_product(operation, bits, left, right, result) : result;
}

unsigned common_width(Term left, Term right) {
  return std::max(bounds_of(left).width(), bounds_of(right).width());
}

Term compare_signed(Graph& graph, Term left, Term right) {
  if (bounds_of(left).most < bounds_of(right).least) return 1;
  if (bounds_of(left).least >= bounds_of(right).most || left == right) return 0;
  // Where neither is near overflow, their difference tells, and what they have in common cancels.
  if (common_width(left, right) < 63) return shift_right(left - right, 63);
  return graph.from_bits(graph.apply(Op::less_signed, 64, left, right));
}

Term compare_equal(Graph& graph, Term left, Term right) {
  const Bits differences = bits_of(left ^ right);
  if (std::ranges::contains(differences, 1)) return 0;
  if (bounds_of(left).most < bounds_of(right).least ||
      bounds_of(right).most < bounds_of(left).least)
    return 0;
  const Bit highest = *std::ranges::max_element(differences);
  if (std::ranges::all_of(differences, [&](Bit bit) { return bit == 0 || bit == highest; })) {
    return graph.from_bits({highest ^ 1});
  }
  const Sum difference = combine(left, ~Word{0}, right);
  if (difference.multiples.empty()) return difference.constant == 0 ? 1 : 0;
  const auto size_of = [](Term term) {
    return term.is_constant() ? 0 : term.node()->sum.multiples.size();
  };
  if (difference.multiples.size() < size_of(left) + size_of(right))
    return equal(left - right, 0).bit();
  return graph.from_bits(graph.apply(Op::equal, common_width(left, right), left, right));
}

}  // namespace

Term symbolic::bit_and(Term left, Term right) { return bitwise(Op::bit_and, left, right, and_bit); }
Term symbolic::bit_or(Term left, Term right) {
  if (left == 0 || right == 0) return left == 0 ? right : left;
  return bitwise(Op::bit_or, left, right, or_bit);
}
Term symbolic::bit_xor(Term left, Term right) { return bitwise(Op::bit_xor, left, right, xor_bit); }

Term symbolic::add(Term left, Term right) {
  if (right == 0) return left;
  return make(Op::add, left, right,
              [&](Graph& graph) { return term_for(combine(left, 1, right), graph); });
}

Term symbolic::subtract(Term left, Term right) {
  if (right == 0) return left;
  return make(Op::subtract, left, right,
              [&](Graph& graph) { return term_for(combine(left, ~Word{0}, right), graph); });
}

Term symbolic::shift_left(Term term, Term count) { return shift(Op::shift_left, term, count); }
Term symbolic::shift_right(Term term, Term count) { return shift(Op::shift_right, term, count); }
Term symbolic::shift_right_signed(Term term, Term count) {
  return shift(Op::shift_right_signed, term, count);
}

Term symbolic::sign_extend(Term term, unsigned bits) {
  return make(Op::sign_extend, term, bits, [&](Graph& graph) {
    Bits extended = bits_of(term);
    std::fill(extended.begin() + bits, extended.end(), extended[bits - 1]);
    return graph.from_bits(extended);
  });
}

Term multiply(Term left, Term right, unsigned bits) {
  return left.is_constant() ? product(Op::multiply, right, left, bits)
                            : product(Op::multiply, left, right, bits);
}
Term divide_unsigned(Term left, Term right, unsigned bits) {
  return product(Op::divide_unsigned, left, right, bits);
}
Term divide_signed(Term left, Term right, unsigned bits) {
  return product(Op::divide_signed, left, right, bits);
}

Term symbolic::equal(Term left, Term right) {
  return make(Op::equal, left, right,
              [&](Graph& graph) { return compare_equal(graph, left, right); });
}

Term symbolic::less_signed(Term left, Term right) {
  return make(Op::less_signed, left, right,
              [&](Graph& graph) { return compare_signed(graph, left, right); });
}

Term symbolic::less_unsigned(Term left, Term right) {
  return make(Op::less_unsigned, left, right, [&](Graph& graph) -> Term {
    const Term signs_differ = solver::shift_right(left ^ right, 63);
    if (signs_differ == 0) return solver::less_signed(left, right).bit();
    if (signs_differ == 1) return solver::shift_right(right, 63);
    return graph.from_bits(graph.apply(Op::less_unsigned, common_width(left, right), left, right));
  });
}

Term select(Condition condition, Term if_true, Term if_false) {
  const Term bit = condition.bit();
  if (bit.is_constant() || if_true == if_false) return bit == 0 ? if_false : if_true;
  Graph& graph = *bit.node()->graph;
  return graph.memoized(Op::select, bit, if_true, if_false, [&] {
    const auto known = [&](Bit one, Bit other) {
      if (one == other) return MaybeBit(one);
      return one <= 1 && other <= 1 ? MaybeBit(bit.node()->bits[0] ^ other) : std::nullopt;
    };
    return bit_by_bit(graph, if_true, if_false, known, [&](unsigned width) {
      return graph.apply(Op::select, width, if_true, if_false, bit);
    });
  });
}

}  // namespace jitcheck::solver
