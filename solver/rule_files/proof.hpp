// Proves a user's rule. The context must have the JIT that with_rules() has made.
#pragma once

#include "solver/rule.hpp"
#include "solver/rule_files/rule_file.hpp"

namespace jitcheck::solver {

// `number` is as for Hook, and the file must outlive the rule. Throws InputError if its condition
// can never hold, or if its C is undefined for some values.
Rule rule_for(const RuleFile& file, std::size_t number, const ProofContext& context,
              const ProofLimits& limits);

}  // namespace jitcheck::solver
