// How much of a change has been exercised, and when a check has fuzzed enough.
#pragma once

#include "check/run.hpp"

namespace jitcheck::check {

// With `counts_dead`, also the places that no build can reach.
change::Names places_reached(oracle::Oracle& oracle, const Trees& trees, bool counts_dead);

// Those that a case has reached in the tree so far, and those that the proofs have run.
change::Names places_exercised(Run& run, const change::Names& proved_places);

// The changed lines that no case has exercised so far, nor a proof that has run those places.
std::size_t count_lines_not_run(Run& run, const change::Names& proved_places = {});

// docs/command-line.md has the rule.
class StoppingRule {
 public:
  StoppingRule(Run& run, const change::Names& proved_places)
      : run_(run), proved_places_(proved_places) {}

  bool operator()(const fuzz::Effort& effort);

 private:
  [[nodiscard]] std::size_t count_lines_reached() const;

  Run& run_;
  const change::Names& proved_places_;
  std::size_t lines_ = 0;
  std::uint64_t tests_at_last_line_ = 0;
};

}  // namespace jitcheck::check
