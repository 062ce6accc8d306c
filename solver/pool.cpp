#include "solver/pool.hpp"

#include <algorithm>
#include <deque>
#include <list>

#include "solver/worker.hpp"

namespace jitcheck::solver {
namespace {

class Pool {
 public:
  Pool(std::span<const Rule> rules, const ProofContext& context, const ProofLimits& limits)
      : rules_(rules), context_(context), limits_(limits), earlier_(context, limits) {}

  [[nodiscard]] std::size_t busy_count() const {
    return std::ranges::count_if(workers_, &Worker::is_busy);
  }

  // Returns the result at once if it needs no worker.
  std::optional<RuleResult> start(std::size_t index) {
    const Rule& rule = rules_[index];
    context_.start_rule();
    std::optional<RuleResult> recalled = rule.prove ? std::nullopt : earlier_.recall(rule);
    if (recalled) share_huge_refusals(*recalled);
    if (recalled && !may_hide_new_bug(*recalled, context_)) return recalled;
    idle_worker().start(index, recalled);
    return std::nullopt;
  }

  void keep_answers() const {
    if (answers_) earlier_.keep(*answers_);
  }

  RuleResult wait() {
    std::vector<Worker*> busy;
    std::vector<const Channel*> channels;
    for (Worker& each : workers_) {
      if (each.is_busy()) channels.push_back(&busy.emplace_back(&each)->channel());
    }
    auto [result, answers] = busy[Channel::wait_for_any(channels)]->finish();
    workers_.remove_if([](const Worker& each) { return !each.is_reusable(); });
    answers_.value().merge(answers);
    for (Worker& each : workers_) each.tell_of_answers(answers);
    share_huge_refusals(result);
    return result;
  }

 private:
  Worker& idle_worker() {
    const auto idle = std::ranges::find(workers_, false, &Worker::is_busy);
    if (idle != workers_.end()) return *idle;
    if (!answers_) answers_ = earlier_.answers();
    return workers_.emplace_back(Workload{rules_, context_, limits_, earlier_, *answers_});
  }

  void share_huge_refusals(const RuleResult& result) {
    if (!note_huge_refusals(result, context_)) return;
    for (Worker& each : workers_) each.tell_of_huge_refusals(result);
  }

  std::span<const Rule> rules_;
  const ProofContext& context_;
  const ProofLimits& limits_;
  EarlierResults earlier_;
  std::optional<Answers> answers_;  // of all rules so far, for a new worker to inherit
  std::list<Worker> workers_;
};

}  // namespace

void prove_rules(std::span<const Rule> rules, const ProofContext& context,
                 const ProofLimits& limits, unsigned jobs,
                 const std::function<bool(RuleResult)>& take) {
  Pool pool(rules, context, limits);
  std::deque<RuleResult> ready;
  for (std::size_t next = 0; next < rules.size() || pool.busy_count() != 0 || !ready.empty();) {
    // To take a result may be slow, so a worker gets its next rule first.
    if (next < rules.size() && pool.busy_count() < jobs && ready.size() <= 1) {
      if (auto recalled = pool.start(next++)) ready.push_back(std::move(*recalled));
    } else if (ready.empty()) {
      ready.push_back(pool.wait());
    } else {
      if (!take(std::move(ready.front()))) return;
      ready.pop_front();
    }
  }
  pool.keep_answers();
}

}  // namespace jitcheck::solver
