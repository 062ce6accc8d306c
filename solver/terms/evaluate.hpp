// Computes the value of a term from the values of its variables.
#pragma once

#include <optional>
#include <span>

#include "solver/terms/graph.hpp"

namespace jitcheck::solver {

// What a source of that operation and width gives for these operands.
Word compute_word(Operation operation, unsigned width, Word first, Word second, Word third);

// Those on which some of the conditions may depend.
std::vector<const Source*> variables_of(std::span<const Condition> conditions, const Graph& graph);
std::vector<const Source*> variables_of(const Dependence::Variables& involved, const Graph& graph);

// The values of terms for one assignment to the variables.
class Model {
 public:
  Model(const Graph& graph, Assignment assignment)
      : graph_(&graph), assignment_(std::move(assignment)) {}

  Word operator()(Term term) const;
  [[nodiscard]] bool holds(Condition condition) const { return (*this)(condition.bit()) != 0; }
  [[nodiscard]] const Assignment& assignment() const { return assignment_; }

 private:
  [[nodiscard]] Word value_of_source(std::size_t index) const;

  const Graph* graph_;
  Assignment assignment_;
  mutable std::vector<std::optional<Word>> values_;  // by source
};

}  // namespace jitcheck::solver
