// A cache in front of Z3.
#pragma once

#include <deque>
#include <map>

#include "solver/answers.hpp"
#include "solver/smt.hpp"
#include "solver/terms/digests.hpp"

namespace jitcheck::solver {

// Answers what it can without Z3: from earlier answers and cores, and by trying earlier models,
// also those of other proofs.
// Only Z3 ever says that something is impossible.
class Queries {
 public:
  Queries(const Graph& graph, Smt& smt, Answers* shared = nullptr)
      : graph_(graph), smt_(smt), shared_(shared) {}

  // `known` must be satisfiable.
  bool is_possible(std::span<const Condition> known, Condition condition, std::string_view purpose);

  // Every value that the term can have, if there are at most `limit`.
  std::optional<std::vector<Word>> values_of(std::span<const Condition> known, Term term,
                                             std::size_t limit);

  // For conditions that can all hold. It depends only on the witnesses before it, so a
  // counterexample is the same whatever other proofs have shared.
  Model witness_of(std::span<const Condition> conditions);

 private:
  using Key = std::vector<std::size_t>;

  // Those of `known` that share variables with the term, directly or through others.
  static std::vector<Condition> relevant_to(std::span<const Condition> known, Term term);
  static Key key_of(std::span<const Condition> conditions, Term term);

  // Valid until the next query; null if there is none.
  const Model* model_of(std::span<const Condition> conditions, std::string_view purpose);
  Smt::Answer recall_or_solve(std::span<const Condition> conditions, std::string_view purpose);
  std::optional<Smt::Answer> recall(std::span<const Condition> conditions);
  void share(std::span<const Condition> conditions, const Smt::Answer& answer);

  const Graph& graph_;
  Smt& smt_;
  Answers* shared_;
  Digests digests_{graph_};
  // The most recently useful first.
  std::deque<Model> models_{{graph_, {}}}, witnesses_{{graph_, {}}};
  std::map<Key, bool> possible_;
  // Sorted, and by the last condition of the query, which is the one that is new.
  std::unordered_map<Bit, std::vector<std::vector<Bit>>> cores_;
  std::map<Key, std::optional<std::vector<Word>>> values_;
};

}  // namespace jitcheck::solver
