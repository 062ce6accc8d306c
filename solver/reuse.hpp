// Skips a rule whose code has not changed since it was last proved.
#pragma once

#include "solver/prover.hpp"

namespace jitcheck::solver {

// The results of rules, in the cache. One holds for any JIT that has the same data and conventions,
// and the same code wherever the rule has looked.
class EarlierResults {
 public:
  EarlierResults(const ProofContext& context, const ProofLimits& limits);

  // It notes the rule's blocks as used, as its proof would.
  [[nodiscard]] std::optional<RuleResult> recall(const Rule& rule) const;
  // In the process that has proved it.
  void keep(const RuleResult& result) const;

  // A rule that must run again still asks Z3 little that is new.
  [[nodiscard]] Answers answers() const;
  void keep(const Answers& answers) const;

 private:
  const ProofContext& context_;
  bool may_recall_;
  std::vector<fs::path> result_buckets_, answer_buckets_;  // the last of each is writable
};

// Whether the other JIT is the same wherever this process has run the first.
bool runs_same_code(const ProofContext& context, const ProofContext& other);

}  // namespace jitcheck::solver
