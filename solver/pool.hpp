// Proves many rules side by side.
#pragma once

#include <span>

#include "solver/prover.hpp"

namespace jitcheck::solver {

// Proves the rules in `jobs` other processes, one at a time in each, so that a rule that overruns
// its time or dies takes no other with it. `take` gets each result as it comes, and may return
// false to stop.
void prove_rules(std::span<const Rule> rules, const ProofContext& context,
                 const ProofLimits& limits, unsigned jobs,
                 const std::function<bool(RuleResult)>& take);

}  // namespace jitcheck::solver
