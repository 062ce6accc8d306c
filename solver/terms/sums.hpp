// Keeps sums in a normal form, with bounds.
#pragma once

#include <optional>

#include "solver/terms/graph.hpp"

namespace jitcheck::solver {

struct Bounds {
  std::int64_t least = 0;
  std::int64_t most = 0;

  // Of a signed number that holds both ends.
  [[nodiscard]] unsigned width() const;
};

Bounds bounds_of(Term term);
// Nothing if the sum may wrap around.
std::optional<Bounds> bounds_of(const Sum& sum, const Graph& graph);

// left + factor * right
Sum combine(Term left, Word factor, Term right);

// Equal sums give the same term, computed in as few bits as its bounds allow.
Term term_for(const Sum& sum, Graph& graph);

}  // namespace jitcheck::solver
