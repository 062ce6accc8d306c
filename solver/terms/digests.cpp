#include "solver/terms/digests.hpp"

#include "support/digest.hpp"
#include "support/format.hpp"

namespace jitcheck::solver {

const std::string& Digests::of(Condition condition) {
  std::string& known = of_conditions_[literal_of(condition)];
  if (known.empty()) known = digest(spell(condition.bit()));
  return known;
}

std::string Digests::spell(Term term) {
  if (term.is_constant()) return std::format("({:x})", term.constant());
  std::string text = "[";
  for (const auto& [position, length, first, repeats] : term.node()->ranges) {
    text += std::format("{} {} {:d} {}", position, length, repeats, first % 2);
    if (first > 1) text += std::format(" {} {}", position_of(first), of_source(source_of(first)));
    text += ',';
  }
  return text + "]";
}

const std::string& Digests::of_source(std::size_t index) {
  std::string& known = of_sources_[index];
  if (!known.empty()) return known;
  const Source& source = graph_.source(index);
  std::string text = std::format("{} {} ", static_cast<int>(source.operation), source.width);
  for (const Term& operand : source.operands) text += spell(operand);
  return known = digest(text + source.name);
}

}  // namespace jitcheck::solver
