// Names a term by what it computes, so that another graph or process can know it again.
#pragma once

#include <string>
#include <unordered_map>

#include "solver/terms/graph.hpp"

namespace jitcheck::solver {

// Terms with the same digest are the same function of variables with the same names.
class Digests {
 public:
  explicit Digests(const Graph& graph) : graph_(graph) {}

  const std::string& of(Condition condition);

 private:
  std::string spell(Term term);
  const std::string& of_source(std::size_t index);

  const Graph& graph_;
  std::unordered_map<std::size_t, std::string> of_sources_;
  std::unordered_map<Bit, std::string> of_conditions_;
};

}  // namespace jitcheck::solver
