// Proves that the code which the JIT emits for one case is right for all inputs.
//
// The code is cut where the JIT says that each instruction starts. Each piece must keep the
// Relation and make the same accesses and calls as its instructions, and the prologue must set that
// Relation up. By induction, that covers loops, calls and tail calls, in time linear in the length.
#pragma once

#include "solver/rule.hpp"

namespace jitcheck::solver {

// The context must be for the case's options. Each refutation's `values` say where it is, and the
// result's examples are the case with inputs on which it fails.
Rule rule_for(const std::string& name, bpf::Case test_case);

// Only the pieces of many cases, as the frame/ rules cover every frame. It passes over a case that
// has no code. A piece that is in doubt gives a refutation without a case.
Rule rule_for_pieces(const std::string& name, std::vector<bpf::Case> cases);

}  // namespace jitcheck::solver
