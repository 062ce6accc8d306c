#include "solver/terms/graph.hpp"

#include <algorithm>
#include <string_view>

#include "solver/terms/sums.hpp"

namespace jitcheck::solver {
namespace {

std::vector<BitRange> runs_in(const Bits& bits) {
  std::vector<BitRange> ranges;
  for (unsigned position = 0; position < 64; ++position) {
    const Bit bit = bits[position];
    if (position != 0) {
      BitRange& last = ranges.back();
      const bool repeats = bit == bits[position - 1];
      const bool follows = last.first > 1 && bit == bits[position - 1] + 2 && position_of(bit) != 0;
      if ((repeats || follows) && (last.length == 1 || last.repeats == repeats)) {
        last.repeats = repeats;
        ++last.length;
        continue;
      }
    }
    ranges.push_back({position, 1, bit});
  }
  return ranges;
}

void bound_by_bits(Node& node) {
  unsigned sign = 63;
  while (sign != 0 && node.bits[sign - 1] == node.bits[63]) --sign;
  Word ones = 0;
  Word possible = 0;
  for (unsigned position = 0; position < sign; ++position) {
    ones |= Word{node.bits[position] == 1 ? 1U : 0U} << position;
    possible |= Word{node.bits[position] != 0 ? 1U : 0U} << position;
  }
  node.least = as_signed(ones | (node.bits[63] != 0 ? ~mask_of(sign) : 0));
  node.most = as_signed(possible | (node.bits[63] == 1 ? ~mask_of(sign) : 0));
}

}  // namespace

std::size_t Graph::Hash::operator()(const Key& key) const {
  std::size_t hash = (static_cast<std::size_t>(key.operation) * 128) + key.width;
  for (const Term& term : key.operands) {
    hash = (hash ^ (hash >> 29) ^ (term.is_constant() ? term.constant() : ~term.node()->index)) *
           0x9e3779b97f4a7c15;
  }
  return hash;
}

std::size_t Graph::Hash::operator()(const Bits& bits) const {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bits.data()), sizeof bits});
}

Bits bits_of(Term term) {
  if (!term.is_constant()) return term.node()->bits;
  Bits bits{};
  for (unsigned position = 0; position < 64; ++position)
    bits[position] = jitcheck::field(term.constant(), position, 1);
  return bits;
}

Bits Graph::bits_of_source(std::size_t index) const {
  Bits bits{};
  const unsigned width = sources_[index].compares() ? 1 : sources_[index].width;
  for (unsigned position = 0; position < width; ++position)
    bits[position] = bit_of(index, position);
  return bits;
}

Term Graph::variable(const std::string& name, unsigned width, Dependence::Kind kind) {
  const std::size_t count = variables_.size();
  const auto [known, is_new] =
      variables_.try_emplace(name + "." + std::to_string(width), sources_.size());
  if (is_new) {
    sources_.push_back(
        {.width = width,
         .dependence = {Dependence::Variables().set(count % Dependence::Variables().size()), kind},
         .name = known->first,
         .variable = count});
    variable_terms_.push_back(from_bits(bits_of_source(known->second)));
  }
  return variable_terms_[sources_[known->second].variable];
}

Term Graph::numbered_variable(const std::string& stem, std::size_t number, unsigned width) {
  std::vector<Term>& terms = numbered_.at(width)[stem];
  if (number >= terms.size()) terms.resize(number + 1);
  if (terms[number].is_constant()) terms[number] = variable(stem + std::to_string(number), width);
  return terms[number];
}

Bits Graph::apply(Operation operation, unsigned width, Term first, Term second, Term third) {
  const Key key{operation, width, {first, second, third}};
  const auto [known, is_new] = sources_by_key_.try_emplace(key, sources_.size());
  if (is_new) {
    Source& source = sources_.emplace_back(Source{operation, width, key.operands});
    for (const Term& operand : key.operands) source.dependence.add(dependence_of(operand));
  }
  return bits_of_source(known->second);
}

Term Graph::from_bits(const Bits& bits, const Sum* sum) {
  if (std::ranges::all_of(bits, [](Bit bit) { return bit <= 1; })) {
    Word constant = 0;
    for (unsigned position = 0; position < 64; ++position)
      constant |= Word{bits[position]} << position;
    return constant;
  }
  const Node*& known = nodes_by_bits_[bits];
  if (known != nullptr) return Term::of(known);
  Node& node = nodes_.emplace_back(Node{this, nodes_.size(), bits, runs_in(bits)});
  known = &node;
  for (const BitRange& range : node.ranges) {
    if (range.first > 1) node.dependence.add(sources_[source_of(range.first)].dependence);
  }
  bound_by_bits(node);
  node.sum = sum != nullptr ? *sum : Sum{0, {{node.index, 1}}};
  if (const auto bounds = sum != nullptr ? bounds_of(*sum, *this) : std::nullopt) {
    node.least = std::max(node.least, bounds->least);
    node.most = std::min(node.most, bounds->most);
  }
  return Term::of(&node);
}

}  // namespace jitcheck::solver
