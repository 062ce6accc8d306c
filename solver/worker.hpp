// A process that proves one rule after another. To fork for each would take longer than most do.
#pragma once

#include <span>

#include "solver/prover.hpp"
#include "solver/reuse.hpp"
#include "support/channel.hpp"
#include "support/children.hpp"

namespace jitcheck::solver {

// What a worker inherits when it is forked.
struct Workload {
  std::span<const Rule> rules;
  const ProofContext& context;
  const ProofLimits& limits;
  const EarlierResults& earlier;
  Answers& answers;
};

// Whether the rule's refutations may be a known bug that a change has widened. The rule must be the
// last that has been proved or recalled in this process.
bool may_hide_new_bug(const RuleResult& result, const ProofContext& context);
// Returns whether the context lacked one of them.
bool note_huge_refusals(const RuleResult& result, const ProofContext& context);

class Worker {
 public:
  explicit Worker(const Workload& workload);

  // These two pass on what other proofs have found. It gets them with its next rule.
  void tell_of_answers(const std::string& answers);
  void tell_of_huge_refusals(const RuleResult& result);

  // With `recalled`, all that is left to do is to prove the rule beside the base.
  void start(std::size_t rule, const std::optional<RuleResult>& recalled);

  struct Outcome {
    RuleResult result;
    std::string answers;  // as Answers::take_added() gives them
  };
  // Blocks until the rule has ended, or the process has.
  Outcome finish();

  [[nodiscard]] const Channel& channel() const { return channel_; }
  [[nodiscard]] bool is_busy() const { return rule_ != nullptr; }
  // It is not after a rule that went wrong or that was a user's, as those may leave anything
  // behind.
  [[nodiscard]] bool is_reusable() const { return is_reusable_; }

 private:
  Worker(const Workload& workload, std::pair<Channel, Channel> ends);

  std::span<const Rule> rules_;
  Channel channel_;
  Children process_;
  std::vector<std::string> unsent_;
  const Rule* rule_ = nullptr;
  Stopwatch clock_;
  bool is_reusable_ = true;
};

}  // namespace jitcheck::solver
