// Tells a failure of the JIT from one that only jitcheck's own lowering has provoked.
#pragma once

#include "oracle/compare/oracle.hpp"

namespace jitcheck::oracle {

// The instructions for which the tree's verifier gives the JIT other opcodes than the direct way
// does, but for those that it removes or inlines. Nothing if it does not load the case.
std::optional<std::vector<bpf::Location>> lowered_differently(bpf::Case test_case, Oracle& oracle);

// A case that fails on the direct way may pass through the verifier, because that hands the JIT
// something else for the instruction at fault. Then no kernel can meet the failure, and the result
// is the form of that instruction.
std::optional<std::string> drift_behind(const bpf::Case& test_case, const Failure& failure,
                                        Oracle& oracle);

}  // namespace jitcheck::oracle
