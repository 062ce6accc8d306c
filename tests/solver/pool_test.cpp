#include "solver/pool.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "kernel/source/locate.hpp"

namespace jitcheck::solver {
namespace {

// It is refuted, and its claim is the number of the process that has proved it.
class ProcessProof : public Proof {
 public:
  ProcessProof(const ProofContext& context, Path& path, int signal)
      : Proof(context, path), signal_(signal) {}

  bool check() override {
    if (signal_ != 0) raise(signal_);
    throw ClaimViolation(Message::make_verbatim(std::to_string(getpid())), false);
  }
  Witness witness(const ClaimViolation& /*violation*/) override { return {}; }

 private:
  int signal_;
};

TEST(ProofPool, AWorkerProvesManyRulesAndItsDeathCostsOnlyOne) {
  const host::Build build{tree::Sources(tree::locate_tree("6.12"))};
  oracle::Oracle oracle(build);
  std::vector<Rule> rules;
  for (const int signal : {0, 0, SIGKILL, SIGALRM, 0})
    rules.push_back(make_rule<ProcessProof>("test/process", signal));
  std::vector<RuleResult> results;
  prove_rules(rules, context_for(build, oracle), {.may_reuse = false}, 1, [&](RuleResult result) {
    results.push_back(std::move(result));
    return true;
  });

  ASSERT_EQ(results.size(), rules.size());
  const auto process_of = [&](std::size_t rule) {
    return results[rule].refutations.at(0).claim.key;
  };
  EXPECT_NE(process_of(0), std::to_string(getpid()));
  EXPECT_EQ(process_of(1), process_of(0));
  EXPECT_EQ(results[2].record.status, RuleRecord::Status::error);
  EXPECT_EQ(results[3].record.status, RuleRecord::Status::unknown);
  EXPECT_NE(process_of(4), process_of(0));
}

}  // namespace
}  // namespace jitcheck::solver
