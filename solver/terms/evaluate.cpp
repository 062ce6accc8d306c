#include "solver/terms/evaluate.hpp"

#include "support/error.hpp"

namespace jitcheck::solver {

Word compute_word(Operation operation, unsigned width, Word first, Word second, Word third) {
  namespace word = jitcheck;
  const auto narrow = [width](Word value) { return word::zero_extend(value, width); };
  switch (operation) {
    case Operation::bit_and: return narrow(first & second);
    case Operation::bit_or: return narrow(first | second);
    case Operation::bit_xor: return narrow(first ^ second);
    case Operation::add: return narrow(first + second);
    case Operation::subtract: return narrow(first - second);
    case Operation::multiply: return word::multiply(first, second, width);
    case Operation::divide_unsigned: return word::divide_unsigned(first, second, width);
    case Operation::divide_signed: return word::divide_signed(first, second, width);
    case Operation::shift_left: return word::shift_left(first, second);
    case Operation::shift_right: return word::shift_right(first, second);
    case Operation::shift_right_signed: return word::shift_right_signed(first, second);
    case Operation::select: return narrow(third != 0 ? first : second);
    case Operation::equal: return narrow(first) == narrow(second) ? 1 : 0;
    case Operation::less_unsigned: return narrow(first) < narrow(second) ? 1 : 0;
    case Operation::less_signed: return word::less_signed(first, second) ? 1 : 0;
    case Operation::sign_extend: return word::sign_extend(first, second);
    case Operation::variable: break;
  }
  throw ToolError("a variable is no operation");
}

std::vector<const Source*> variables_of(std::span<const Condition> conditions, const Graph& graph) {
  Dependence::Variables involved;
  for (const Condition& each : conditions) involved |= dependence_of(each.bit()).variables;
  return variables_of(involved, graph);
}

std::vector<const Source*> variables_of(const Dependence::Variables& involved, const Graph& graph) {
  std::vector<const Source*> variables;
  for (const auto& [name, index] : graph.variables()) {
    const Source& variable = graph.source(index);
    if ((variable.dependence.variables & involved).any()) variables.push_back(&variable);
  }
  return variables;
}

Word Model::value_of_source(std::size_t index) const {
  if (index >= values_.size()) values_.resize(graph_->source_count());
  if (const std::optional<Word>& known = values_[index]) return *known;
  const Source& source = graph_->source(index);
  Word value = 0;
  if (source.operation != Operation::variable) {
    const auto& [first, second, third] = source.operands;
    value = compute_word(source.operation, source.width, (*this)(first), (*this)(second),
                         (*this)(third));
  } else if (source.variable < assignment_.size()) {
    value = assignment_[source.variable];
  }
  values_[index] = value;
  return value;
}

Word Model::operator()(Term term) const {
  if (term.is_constant()) return term.constant();
  Word value = 0;
  for (const BitRange& range : term.node()->ranges) {
    Word part =
        range.first > 1 ? value_of_source(source_of(range.first)) >> position_of(range.first) : 0;
    if (range.repeats) part = 0 - (part & 1);
    if (range.first % 2 == 1) part = ~part;
    value |= jitcheck::zero_extend(part, range.length) << range.position;
  }
  return value;
}

}  // namespace jitcheck::solver
