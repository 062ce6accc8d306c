// `check`: the self-test, stored cases, proofs, fuzzing and the review of a change.
#pragma once

#include "check/run.hpp"

namespace jitcheck::check {

// Without `is_thorough` it runs only stored cases, for a JIT that has just been checked.
Report check_tree(Run& run, bool is_thorough);

// Checks each step of a series against the series' base.
Report check_each(const Options& options);

}  // namespace jitcheck::check
