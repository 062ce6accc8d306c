#include "solver/terms/sums.hpp"

#include <algorithm>
#include <bit>

namespace jitcheck::solver {
namespace {

void add_multiple(Sum& sum, Word factor, Term term) {
  if (term.is_constant()) {
    sum.constant += factor * term.constant();
    return;
  }
  sum.constant += factor * term.node()->sum.constant;
  for (const auto& [index, multiple] : term.node()->sum.multiples) {
    sum.multiples[index] += factor * multiple;
    if (sum.multiples[index] == 0) sum.multiples.erase(index);
  }
}

Bits shifted(const Bits& bits, unsigned count) {
  Bits result{};
  std::copy(bits.begin(), bits.end() - count, result.begin() + count);
  return result;
}

// The low `width` bits of a sum.
Bits add_up(const Sum& sum, unsigned width, Graph& graph) {
  Term total = 0;
  for (const bool negative : {false, true}) {
    for (const auto& [index, multiple] : sum.multiples) {
      if ((as_signed(multiple) < 0) != negative) continue;
      const Word size = negative ? 0 - multiple : multiple;
      const Node& node = graph.node(index);
      const Sum scaled{0, {{index, size}}};
      const Term part =
          std::has_single_bit(size)
              ? graph.from_bits(shifted(node.bits, std::countr_zero(size)), &scaled)
              : graph.from_bits(graph.apply(Operation::multiply, width, Term::of(&node), size));
      const bool is_first = total == 0 && !negative;
      total = is_first ? part
                       : graph.from_bits(graph.apply(
                             negative ? Operation::subtract : Operation::add, width, total, part));
    }
  }
  // Even a zero is added, so that the result is a node of its own, which can carry this sum.
  return graph.apply(Operation::add, width, total, sum.constant);
}

}  // namespace

unsigned Bounds::width() const {
  const auto needed = [](std::int64_t end) {
    return std::bit_width(as_word(end < 0 ? ~end : end)) + 1;
  };
  return static_cast<unsigned>(std::max(needed(least), needed(most)));
}

Bounds bounds_of(Term term) {
  if (term.is_constant()) return {as_signed(term.constant()), as_signed(term.constant())};
  return {term.node()->least, term.node()->most};
}

std::optional<Bounds> bounds_of(const Sum& sum, const Graph& graph) {
  Bounds bounds{as_signed(sum.constant), as_signed(sum.constant)};
  for (const auto& [index, multiple] : sum.multiples) {
    std::int64_t first = 0;
    std::int64_t second = 0;
    if (__builtin_mul_overflow(graph.node(index).least, as_signed(multiple), &first) ||
        __builtin_mul_overflow(graph.node(index).most, as_signed(multiple), &second) ||
        __builtin_add_overflow(bounds.least, std::min(first, second), &bounds.least) ||
        __builtin_add_overflow(bounds.most, std::max(first, second), &bounds.most)) {
      return std::nullopt;
    }
  }
  return bounds;
}

Sum combine(Term left, Word factor, Term right) {
  Sum sum;
  add_multiple(sum, 1, left);
  add_multiple(sum, factor, right);
  return sum;
}

Term term_for(const Sum& sum, Graph& graph) {
  if (sum.multiples.empty()) return sum.constant;
  // Low bits that only the constant has stay visible, as alignment checks ask for them.
  unsigned zeros = 63;
  for (const auto& [index, multiple] : sum.multiples) {
    const Bits& bits = graph.node(index).bits;
    const auto own_zeros =
        std::ranges::find_if(bits, [](Bit bit) { return bit != 0; }) - bits.begin();
    zeros = std::min<unsigned>(zeros, std::countr_zero(multiple) + own_zeros);
  }
  const auto [index, multiple] = *sum.multiples.begin();
  if (sum.multiples.size() == 1 && sum.constant == 0 && std::has_single_bit(multiple)) {
    return graph.from_bits(shifted(graph.node(index).bits, std::countr_zero(multiple)), &sum);
  }
  const auto bounds = bounds_of(sum, graph);
  const unsigned width = bounds ? bounds->width() : 64;
  Bits bits = add_up(sum, width, graph);
  Bit sign = bits[width - 1];
  if (bounds && bounds->least >= 0) sign = 0;
  if (bounds && bounds->most < 0) sign = 1;
  std::fill(bits.begin() + width - 1, bits.end(), sign);
  for (unsigned position = 0; position < zeros; ++position)
    bits[position] = jitcheck::field(sum.constant, position, 1);
  return graph.from_bits(bits, &sum);
}

}  // namespace jitcheck::solver
