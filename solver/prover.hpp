// Proves one rule, and replays its counterexamples in the emulator.
#pragma once

#include "solver/result.hpp"
#include "solver/rule.hpp"

namespace jitcheck::solver {

// Whether it is valid, and fails in Unicorn.
bool case_fails(const bpf::Case& test_case, oracle::Oracle& oracle);

// The terms of some proofs, and all that Z3 has said of them.
struct Knowledge {
  explicit Knowledge(const ProofLimits& limits)
      : smt(graph, limits.time, limits.queries), queries(graph, smt, limits.answers) {}

  Graph graph;
  Smt smt;
  Queries queries;
};

// Explores every path of a rule. A violation ends only its own path, so the rest is still proved.
RuleResult prove_rule(const Rule& rule, const ProofContext& context, Knowledge& knowledge);
RuleResult prove_rule(const Rule& rule, const ProofContext& context, const ProofLimits& limits);

// For what a user has asked to have proved, where one counterexample is enough.
class Search {
 public:
  // It counts its paths in `paths`.
  Search(const ProofLimits& limits, std::size_t& paths) : paths_(paths), knowledge_(limits) {}

  using Start = std::function<std::unique_ptr<Proof>(Path&)>;
  struct Counterexample {
    Message claim;
    Witness witness;
  };
  std::optional<Counterexample> refute(const Start& start);
  void explore(const std::function<void(Path&)>& rule);

 private:
  std::size_t& paths_;
  Knowledge knowledge_;
};

// Runs `work`, and gives the result its status, its time and any doubt.
RuleResult conclude(const std::string& name, const std::function<void(RuleResult&)>& work);

// One counterexample stands for all inputs that fail alike, so a known bug could hide that a change
// has widened it. This runs the rule on the base too, wherever it fails, and adds the
// counterexamples that are right there.
void add_what_the_base_gets_right(const Rule& rule, const ProofContext& context,
                                  Knowledge& knowledge, RuleResult& result);

}  // namespace jitcheck::solver
