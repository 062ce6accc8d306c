#include "solver/prover.hpp"

#include <algorithm>

#include "solver/cpu.hpp"

namespace jitcheck::solver {
namespace {

using Status = RuleRecord::Status;

constexpr std::size_t kHugeCaseSlots = 8000;

std::vector<std::size_t> blocks_of(const ProofContext& context) {
  std::vector<std::size_t> target_blocks;
  if (context.target_lines.empty()) return target_blocks;
  for (const ir::Function& function : context.jit.functions) {
    for (const ir::Block& block : function.blocks) {
      if (std::ranges::any_of(block.code, [&](const ir::Instruction& each) {
            return context.target_lines.contains(each.place);
          }))
        target_blocks.push_back(block.number);
    }
  }
  return target_blocks;
}

bool is_well_formed(const bpf::Case& test_case) try {
  check_form(test_case);
  return true;
} catch (const bpf::InvalidCase&) {
  return false;
}

class Prover {
 public:
  Prover(const Rule& rule, const ProofContext& context, const ProofContext* base = nullptr)
      : rule_(rule), context_(context), base_(base), oracle_(context.oracle) {}

  RuleResult run(Knowledge& knowledge) && {
    return conclude(rule_.name, [&](RuleResult& result) {
      result_ = &result;
      context_.start_exploration();
      knowledge.smt.restart_clock();
      explore(knowledge.graph, knowledge.smt, knowledge.queries,
              [this](Path& path) { follow(path); });
      if (!has_claimed_) throw NotUnderstood("no path reaches the rule's claims");
      report_unshown();
    });
  }

 private:
  struct Unshown {
    Refutation refutation;
    bool should_show = false;
  };

  void follow(Path& path) {
    ++result_->record.paths;
    std::unique_ptr<Proof> proof = rule_.start(context_, path);
    try {
      has_claimed_ |= proof->check();
    } catch (const PathCovered&) {
      // Another path makes its claims.
      return add_example(proof->in_charge(), path);
    } catch (const ClaimViolation& violation) {
      has_claimed_ = true;
      if (base_ == nullptr) return replay(proof->in_charge(), violation, path);
      if (holds_at_base(path)) replay_beside_base(proof->in_charge(), violation, path);
      return;
    }
    add_example(proof->in_charge(), path);
  }

  void add_example(Proof& proof, Path& path) {
    const auto is_run = [&](std::size_t block) { return context_.jit.uses[block] == ir::Use::run; };
    if (std::erase_if(target_blocks_, is_run) == 0 || base_ != nullptr) return;
    // A path may stand for programs that no case can spell out, such as some with very long jumps.
    Witness witness = witness_of(proof, {Message(), false}, path);
    const auto valid = std::ranges::find_if(witness.cases, is_well_formed);
    if (valid != witness.cases.end()) result_->examples.push_back(std::move(*valid));
  }

  // It forks the path, so that the inputs which the base gets right have paths of their own.
  bool holds_at_base(Path& path) try {
    path.repeat_fresh();
    rule_.start(*base_, path)->check();
    return true;
  } catch (const ClaimViolation&) {
    return false;
  } catch (const PathCovered&) {
    return false;
  } catch (const NotUnderstood&) {
    return true;  // The replay decides.
  }

  static Witness witness_of(Proof& proof, const ClaimViolation& violation, Path& path) {
    const bool lacks_rcpc2 = path.prefer(!has_lrcpc2(path)),
               lacks_rcpc = path.prefer(!has_lrcpc(path));
    const bool lacks_others = path.prefer(!has_other_capabilities(path));
    Witness witness = proof.witness(violation);
    for (bpf::Case& each : witness.cases) {
      each.machine.rcpc =
          lacks_rcpc ? bpf::Rcpc::none : (lacks_rcpc2 ? bpf::Rcpc::lrcpc : bpf::Rcpc::lrcpc2);
      each.machine.other_capabilities = !lacks_others;
    }
    return witness;
  }

  void replay_beside_base(Proof& proof, const ClaimViolation& violation, Path& path) {
    // The two JITs may not have got the same unknown values, and then the base fails the case too.
    constexpr unsigned kMostTries = 4;
    const std::string signature = violation.claim.key + " " + proof.circumstances();
    if (shown_.contains(signature) || ++tries_[signature] > kMostTries) return;
    Witness witness = witness_of(proof, violation, path);
    for (bpf::Case& each : witness.cases) {
      if (!case_fails(each, oracle_) || case_fails(each, base_->oracle)) continue;
      result_->refutations.push_back({violation.claim, witness.values, std::move(each)});
      shown_.insert(signature);
      return;
    }
  }

  void replay(Proof& proof, const ClaimViolation& violation, Path& path) {
    const std::string signature = violation.claim.key + " " + proof.circumstances();
    if (shown_.contains(signature)) return;
    Witness witness = witness_of(proof, violation, path);
    Refutation refutation{violation.claim, witness.values};
    if (violation.claim == Claim::program_accepted && !witness.cases.empty() &&
        witness.cases.front().slot_count() > kHugeCaseSlots)
      refutation.huge_refusal = signature;
    const auto shared = context_.huge_refusals.find(refutation.huge_refusal);
    const bool is_shared = shared != context_.huge_refusals.end();
    if (is_shared) witness.cases = {shared->second};
    const auto failing = std::ranges::find_if(witness.cases, [&](const bpf::Case& each) {
      return is_shared || case_fails(each, oracle_);
    });
    if (failing == witness.cases.end()) {
      const bool should_show = violation.runs_show_it && witness.is_faithful;
      if (!path.is_exact) {
        approximate_.insert(violation.claim);
      } else if (should_show || !unshown_.contains(signature)) {
        unshown_[signature] = {refutation, should_show};
      }
      return;
    }
    refutation.test_case = std::move(*failing);
    result_->refutations.push_back(std::move(refutation));
    shown_.insert(signature);
  }

  // A counterexample that a run should show, and does not, is the prover's error.
  void report_unshown() {
    std::erase_if(unshown_, [&](const auto& each) { return shown_.contains(each.first); });
    std::set<Message> claims;
    for (const auto& [signature, unshown] : unshown_) {
      const Refutation& refutation = unshown.refutation;
      if (unshown.should_show) {
        throw NotUnderstood("a counterexample to '{}' does not fail in Unicorn ({})",
                            refutation.claim, refutation.values);
      }
    }
    for (const auto& [signature, unshown] : unshown_) {
      if (claims.insert(unshown.refutation.claim).second)
        result_->refutations.push_back(unshown.refutation);
    }
    for (const Message& claim : approximate_) {
      if (!std::ranges::contains(result_->refutations, claim, &Refutation::claim))
        throw NotUnderstood("'{}' is not shown for every turn of a loop", claim);
    }
  }

  const Rule& rule_;
  const ProofContext& context_;
  const ProofContext* base_;  // if set, only what is right there counts
  oracle::Oracle& oracle_;
  RuleResult* result_ = nullptr;
  std::vector<std::size_t> target_blocks_ = blocks_of(context_);  // that no path has run yet
  bool has_claimed_ = false;
  std::set<std::string> shown_;
  std::map<std::string, unsigned> tries_;
  std::set<Message> approximate_;  // claims that fail on a path that may not occur
  std::map<std::string, Unshown> unshown_;
};

}  // namespace

RuleResult conclude(const std::string& name, const std::function<void(RuleResult&)>& work) {
  const Stopwatch clock;
  RuleResult result{{name}};
  RuleRecord& record = result.record;
  try {
    work(result);
  } catch (const OutOfTime&) {
    record.status = Status::unknown;
    record.doubt = std::format("out of time after {}", counted(record.paths, "path"));
  } catch (const std::exception& error) {
    record.status = Status::error;
    record.doubt = error.what();
  }
  if (!result.refutations.empty()) record.status = Status::refuted;
  record.seconds = clock.elapsed().count();
  return result;
}

void Search::explore(const std::function<void(Path&)>& rule) {
  solver::explore(knowledge_.graph, knowledge_.smt, knowledge_.queries, [&](Path& path) {
    ++paths_;
    rule(path);
  });
}

std::optional<Search::Counterexample> Search::refute(const Start& start) {
  struct Found : std::exception {};
  std::optional<Counterexample> found;
  bool has_claimed = false;
  Message approximate;
  try {
    explore([&](Path& path) {
      const std::unique_ptr<Proof> proof = start(path);
      try {
        has_claimed |= proof->check();
      } catch (const PathCovered&) {
        return;
      } catch (const ClaimViolation& violation) {
        // That path may not occur. If the claim really fails, an exact one shows it.
        if (!path.is_exact) return void(approximate = violation.claim);
        found = {violation.claim, proof->in_charge().witness(violation)};
        throw Found();
      }
    });
  } catch (const Found&) {
    return found;
  }
  if (!approximate.empty())
    throw NotUnderstood("'{}' is not shown for every turn of a loop", approximate);
  if (!has_claimed) throw NotUnderstood("no path reaches the claims");
  return std::nullopt;
}

bool case_fails(const bpf::Case& test_case, oracle::Oracle& oracle) {
  try {
    return oracle.check(oracle.prepare(test_case)).has_value();
  } catch (const bpf::InvalidCase&) {
    return false;
  }
}

void add_what_the_base_gets_right(const Rule& rule, const ProofContext& context,
                                  Knowledge& knowledge, RuleResult& result) {
  RuleResult beside = Prover(rule, context, context.base.get()).run(knowledge);
  result.refutations.insert(result.refutations.begin(), beside.refutations.begin(),
                            beside.refutations.end());
  result.record.seconds += beside.record.seconds;
  if (result.record.doubt.empty() && !beside.record.doubt.empty())
    result.record.doubt = "beside the base: " + beside.record.doubt;
}

RuleResult prove_rule(const Rule& rule, const ProofContext& context, Knowledge& knowledge) {
  return Prover(rule, context).run(knowledge);
}

RuleResult prove_rule(const Rule& rule, const ProofContext& context, const ProofLimits& limits) {
  Knowledge knowledge(limits);
  return prove_rule(rule, context, knowledge);
}

}  // namespace jitcheck::solver
