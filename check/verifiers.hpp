// What generated cases show of a tree's verifier, beside the code that they get.
#pragma once

#include <string>
#include <vector>

#include "check/run.hpp"

namespace jitcheck::check {

// Adds a gap if the verifier rejects so many cases of some type that its rewrites go untested.
void require_acceptance(Run& run);

// Gives the same cases to the verifiers of the base and of the tree. Adds a gap if they guard
// against speculation in different ways, as no run shows that. Returns a line for each reason for
// which only the tree's analysis rejects a case, and stores that case.
std::vector<std::string> compare_verifiers(Run& run);

}  // namespace jitcheck::check
