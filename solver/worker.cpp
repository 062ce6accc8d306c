#include "solver/worker.hpp"

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "support/format.hpp"

namespace jitcheck::solver {
namespace {

// Z3 does not always keep to its own limit.
constexpr double kGraceSeconds = 30;

// The first byte of a message to a worker.
enum class Topic : char { answers, huge_refusals, recalled, rule };

std::string message(Topic topic, std::string_view text) {
  return static_cast<char>(topic) + std::string(text);
}

// The part that runs in the forked process.
class Server {
 public:
  Server(const Workload& workload, const Channel& channel) : work_(workload), channel_(channel) {}

  void run() {
    // The next rule needs as much memory again, and fresh pages cost more than some rules do.
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    while (const std::optional<std::string> received = channel_.receive()) {
      const std::string text = received->substr(1);
      switch (static_cast<Topic>(received->front())) {
        case Topic::answers: work_.answers.merge(text); break;
        case Topic::huge_refusals: note_huge_refusals(deserialize(text), context_); break;
        case Topic::recalled: recalled_ = deserialize(text); break;
        case Topic::rule: serve(work_.rules[std::stoul(text)]); break;
      }
    }
  }

 private:
  void serve(const Rule& rule) {
    context_.start_rule();
    start_clock();
    ProofLimits limits = work_.limits;
    // Each query that is to be written must be asked.
    if (limits.queries.empty()) limits.answers = &work_.answers;
    // The name of a user's rule is a path, which must not lead out of the directory.
    if (!limits.queries.empty())
      limits.queries /= rule.prove ? replace_all(rule.name, "/", "_") : rule.name;

    const RuleResult result =
        rule.prove ? rule.prove(context_, limits) : prove_built_in(rule, limits);
    alarm(0);
    channel_.send(serialize(result));
    channel_.send(work_.answers.take_added());
  }

  RuleResult prove_built_in(const Rule& rule, const ProofLimits& limits) {
    Knowledge knowledge(limits);
    std::optional<RuleResult> result = std::exchange(recalled_, {});
    if (!result) {
      work_.earlier.keep(result.emplace(prove_rule(rule, context_, knowledge)));
      if (!may_hide_new_bug(*result, context_)) return std::move(*result);
    }
    start_clock();
    add_what_the_base_gets_right(rule, context_, knowledge, *result);
    return std::move(*result);
  }

  void start_clock() const {
    alarm(static_cast<unsigned>(std::min(work_.limits.time.count() + kGraceSeconds, 1e9)));
  }

  const Workload& work_;
  const ProofContext& context_ = work_.context;
  const Channel& channel_;
  std::optional<RuleResult> recalled_;
};

}  // namespace

bool may_hide_new_bug(const RuleResult& result, const ProofContext& context) {
  const auto& base = context.base;
  if (!base || result.refutations.empty() || runs_same_code(context, *base)) return false;
  return std::ranges::any_of(result.refutations, [&](const Refutation& each) {
    return each.test_case &&
           (!each.huge_refusal.empty() || case_fails(*each.test_case, base->oracle));
  });
}

bool note_huge_refusals(const RuleResult& result, const ProofContext& context) {
  const std::size_t before = context.huge_refusals.size();
  for (const Refutation& each : result.refutations) {
    if (each.test_case && !each.huge_refusal.empty())
      context.huge_refusals.try_emplace(each.huge_refusal, *each.test_case);
  }
  return context.huge_refusals.size() != before;
}

Worker::Worker(const Workload& workload) : Worker(workload, Channel::connect()) {}

Worker::Worker(const Workload& workload, std::pair<Channel, Channel> ends)
    : rules_(workload.rules), channel_(std::move(ends.first)) {
  Smt::prepare();
  process_.spawn([&] {
    channel_.close();
    Server(workload, ends.second).run();
  });
}

void Worker::tell_of_answers(const std::string& answers) {
  unsent_.push_back(message(Topic::answers, answers));
}

void Worker::tell_of_huge_refusals(const RuleResult& result) {
  unsent_.push_back(message(Topic::huge_refusals, serialize(result)));
}

void Worker::start(std::size_t rule, const std::optional<RuleResult>& recalled) {
  for (const std::string& each : std::exchange(unsent_, {})) channel_.send(each);
  if (recalled) channel_.send(message(Topic::recalled, serialize(*recalled)));
  channel_.send(message(Topic::rule, std::to_string(rule)));
  rule_ = &rules_[rule];
  clock_ = {};
}

Worker::Outcome Worker::finish() {
  const Rule& rule = *std::exchange(rule_, nullptr);
  const std::optional<std::string> result = channel_.receive(), answers = channel_.receive();
  if (result && answers) {
    Outcome outcome{deserialize(*result), *answers};
    is_reusable_ = !rule.prove && outcome.result.record.doubt.empty();
    return outcome;
  }
  is_reusable_ = false;
  const int status = process_.wait().status;
  const bool overran = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
  return {
      {{rule.name, overran ? RuleRecord::Status::unknown : RuleRecord::Status::error,
        clock_.elapsed().count(), 0,
        overran ? "out of time" : std::format("its process died (wait status {:#x})", status)}}};
}

}  // namespace jitcheck::solver
