// Minimizes failures, merges those with one cause, and tells new from known.
#pragma once

#include <vector>

#include "triage/variants.hpp"

namespace jitcheck::triage {

struct Finding : FailingCase {
  Novelty novelty = Novelty::is_new;
  std::vector<oracle::Cause> causes;  // of its case, and of those that the same fault breaks
  oracle::VerifierAnswer verifier;
  // The form that jitcheck lowers otherwise than the verifier does, if that is all that is wrong.
  std::optional<std::string> drift;

  [[nodiscard]] bool is_new() const { return novelty == Novelty::is_new; }
  // By the user, as opposed to a known kernel bug, which has a fixing commit.
  [[nodiscard]] bool is_accepted() const {
    return novelty == Novelty::in_baseline && test_case.fixed_by.empty();
  }
  [[nodiscard]] bool explains(const oracle::Cause& cause) const;
};

// Turns failing cases into findings, one for each fault, and tells new ones from known ones.
class Triage {
 public:
  // `base` may be null. Baseline cases that do not fail on this tree as they say are dropped.
  Triage(oracle::Oracle& tree, oracle::Oracle* base, std::vector<bpf::Case> baseline)
      : tree_(tree), base_(base), untried_(std::move(baseline)) {}

  struct Added {
    const Finding& finding;  // good until the next call
    bool is_first = false;   // no earlier one explains the failure
  };

  Added add(const bpf::Case& test_case, const oracle::Failure& failure, bool minimizes = true);

  // Tells new from known, and keeps nothing.
  Finding classify(const bpf::Case& test_case, const oracle::Failure& failure);

  // The case of a known bug that this tree has, and that refutes this rule too. Null if there is
  // none.
  const bpf::Case* known_to_refute(const std::string& rule);

  struct Effort {
    bool is_bounded = true;
    std::function<bool()> should_stop;
    std::function<void(const Finding&)> on_progress;
  };

  // Keeps its kind, cause and novelty. The verifier's opinion of it gets no worse, and better if a
  // few edits do that.
  void minimize(Finding& finding, const Effort& effort);

  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  // These are gaps of jitcheck, and not among the findings.
  [[nodiscard]] const std::vector<Finding>& drifts() const { return drifts_; }

 private:
  struct Known {
    Finding finding;
    // The base fails this case or its variants through other lines, so the change may have put a
    // bug of its own there.
    bool has_moved = false;
    bool is_of_change = false;  // the base gets its case right, and the user has accepted that
  };

  [[nodiscard]] bpf::Case as_at_base(bpf::Case test_case,
                                     const oracle::Divergence& divergence) const;
  void try_baseline(const oracle::Divergence& met);
  [[nodiscard]] const Known* in_baseline(const oracle::Failure& failure) const;
  Finding* earlier_than(const Finding& finding);
  Novelty novelty_of(const bpf::Case& test_case, const oracle::Failure& failure);
  void label(Finding& finding) const;
  [[nodiscard]] unsigned unfitness(const bpf::Case& test_case) const;
  void add_variants(Finding& finding);

  oracle::Oracle& tree_;
  oracle::Oracle* base_;
  std::vector<bpf::Case> untried_;  // until a failure that they might explain
  std::vector<Known> baseline_;
  std::vector<Finding> findings_, drifts_;
};

}  // namespace jitcheck::triage
