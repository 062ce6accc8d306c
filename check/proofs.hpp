// Proves the selected rules, and turns their counterexamples into findings.
#pragma once

#include "check/run.hpp"
#include "solver/pool.hpp"

namespace jitcheck::check {

// It makes the directory for queries, if there is to be one.
solver::ProofLimits limits_for(const Options& options);

// The rules that the options select, and what becomes of their results.
class Proofs {
 public:
  // Throws InputError for a --rule that matches nothing.
  explicit Proofs(Run& run);

  [[nodiscard]] Report list() const;
  // Adds the rules and their findings to the run's report and journal. Returns the places in
  // the JIT that they ran, as host::place_of() writes them.
  std::set<std::string> run(const fuzz::Plan::GoesOn& goes_on = {});

  // The programs that the rules have found for reaching changed lines.
  [[nodiscard]] const std::vector<bpf::Case>& examples() const { return examples_; }

  // Whether a rule for that form, or for frames if it has none, was refuted in the same claim.
  [[nodiscard]] bool has_found(const solver::Refutation& in_program) const;

 private:
  void prove_on(const host::Build& build, oracle::Oracle& oracle, std::set<std::string>& places,
                const fuzz::Plan::GoesOn& goes_on);
  bool add_findings(solver::RuleResult& result, const bpf::KernelOptions& options);
  std::string add_finding(const std::string& rule, const solver::Refutation& refutation,
                          const bpf::KernelOptions& options);
  [[nodiscard]] std::string caseless_id(const std::string& rule, const Message& claim) const;
  [[nodiscard]] bool base_has(const std::string& rule) const;
  [[nodiscard]] bool base_breaks(const std::string& rule, const Message& claim) const;

  Run& run_;
  triage::FindingStore& store_ = run_.store();
  const Options& options_ = run_.options();
  journal::PlanRecord plan_;
  std::vector<solver::Rule> rules_;  // this shard's
  std::vector<solver::Rule> base_rules_;
  solver::ProofLimits limits_;
  std::multimap<Message, std::string> rules_by_broken_claim_;
  std::map<std::string, std::string> ids_of_huge_refusals_;  // in the build that is being proved
  std::vector<bpf::Case> examples_;
};

}  // namespace jitcheck::check
