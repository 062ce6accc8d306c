// What a rule is, and the list of all rules.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "solver/compilation.hpp"
#include "solver/conventions.hpp"
#include "solver/result.hpp"

namespace jitcheck::solver {

// What rules know of the JIT.
struct ProofContext {
  ir::Program jit;
  Conventions conventions;
  oracle::Oracle& oracle;
  host::MachineCode targets;
  // The code of rules/entries.hpp's model programs, by whether each is full and is a subprogram.
  // Each rule compiles them once itself, as reuse must see those blocks.
  mutable std::map<std::pair<bool, bool>, std::optional<Code>> model_code;
  // The kinds of jump that rules/neighbours.cpp has found worth proving, by the forms in a row.
  mutable std::map<std::string, std::vector<std::size_t>> landings;
  // For each way through the JIT's code for an instruction, the first path that has taken it.
  mutable std::map<Word, Term> first_paths;
  // The cases of the rules that have ended, by Refutation::huge_refusal.
  mutable std::map<std::string, bpf::Case> huge_refusals;
  // A rule gives an example for each block of these lines, as "file:line", that it is first to run.
  std::set<std::string> target_lines;
  std::shared_ptr<const ProofContext> base;  // null if there is none, or it is the same JIT

  // Forgets what earlier rules have run and kept, so that the next has its whole footprint, and
  // the same result whichever came before it.
  void start_rule() const;
  // Forgets only what holds for one exploration, of which a rule may have two.
  void start_exploration() const;
};

ProofContext context_for(const host::Build& build, oracle::Oracle& oracle);

struct Witness {
  std::vector<bpf::Case> cases;  // the violation should show in one of them
  bool is_faithful = true;       // false if no case can have the counterexample's inputs
  std::string values;
  std::string expected, actual;  // where the proof has replayed it by itself
};

// A rule, on one path.
class Proof {
 public:
  Proof(const ProofContext& context, Path& path)
      : context_(context), conventions_(context.conventions), path_(path) {}
  Proof(const Proof&) = delete;
  Proof& operator=(const Proof&) = delete;
  virtual ~Proof() = default;

  // Throws a ClaimViolation if a claim fails. False if there was nothing to claim: a rightful
  // refusal.
  virtual bool check() = 0;

  // After a ClaimViolation. It may narrow the path, but not fork it.
  virtual Witness witness(const ClaimViolation& violation) = 0;

  // The proof to ask for those two, as one may hand a path over to another.
  [[nodiscard]] Proof& in_charge() { return deputy_ ? *deputy_ : *this; }
  // What else tells two violations of one claim apart.
  [[nodiscard]] const std::string& circumstances() const { return circumstances_; }

 protected:
  // Narrows the path to the smallest size that the term can have.
  void prefer_small(Term term);

  const ProofContext& context_;
  const Conventions& conventions_;
  Path& path_;
  std::string circumstances_;
  std::unique_ptr<Proof> deputy_;
};

struct ProofLimits {
  Seconds time{120};
  fs::path queries;  // if not empty, a directory for the rule's queries
  bool may_reuse = true;
  Answers* answers = nullptr;  // of other proofs
};

struct Rule {
  std::string name;
  std::function<std::unique_ptr<Proof>(const ProofContext&, Path&)> start;
  // In place of that, for a user's rule or program. Its result is never reused.
  std::function<RuleResult(const ProofContext&, const ProofLimits&)> prove;
};

template <class Kind, class... Arguments>
Rule make_rule(std::string name, Arguments... given) {
  return {std::move(name),
          [... arguments = std::move(given)](const ProofContext& context, Path& path) {
            return std::make_unique<Kind>(context, path, arguments...);
          }};
}

// Whether the rule of that name is one for the form of that name.
bool is_about(const std::string& rule, const std::string& form);

// Those for the instructions that a tree has, sorted by name.
std::vector<Rule> rules_for(const bpf::TreeFeatures& features);

}  // namespace jitcheck::solver
