// Finds the cause of a divergence that the oracle has reported.
#pragma once

#include "oracle/compare/oracle.hpp"

namespace jitcheck::oracle {

// Compiles and runs `test_case` again, step by step. Throws ToolError if it does not fail again.
Failure diagnose(Oracle& oracle, const bpf::Case& test_case, const Divergence& divergence);

// Checks `test_case`, and diagnoses its divergence if it has one.
std::optional<Failure> examine(Oracle& oracle, const bpf::Case& test_case,
                               std::uint32_t max_steps = bpf::kMaxSteps);

}  // namespace jitcheck::oracle
