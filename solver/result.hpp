// What proving one rule has given.
#pragma once

#include "bpf/case/case.hpp"
#include "reports/model/message.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::solver {

struct Refutation {
  Message claim;
  std::string values;
  std::optional<bpf::Case> test_case;  // it fails in Unicorn; none if no run can show the violation
  std::string expected, actual;        // of one that was replayed without a case
  std::string form;                    // of the instruction, in the proof of a program
  // Set if the JIT refuses a huge case. Each rule that meets the same refusal has the same, and
  // they share one case, as each compilation of such a case takes longer than a rule.
  std::string huge_refusal;
};

struct RuleResult {
  RuleRecord record;
  std::vector<Refutation> refutations;
  std::vector<bpf::Case> examples;  // that should make the JIT run the target lines
};

// For another process of the same program.
std::string serialize(const RuleResult& result);
RuleResult deserialize(const std::string& text);

}  // namespace jitcheck::solver
