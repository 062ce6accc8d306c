// Where the proofs and the fuzzer of a `check` help each other.
#pragma once

#include "check/proofs.hpp"
#include "generators/recipe.hpp"

namespace jitcheck::check {

// Those in the fuzzer's corpus, in the order of their digests.
std::vector<generators::Recipe> kept_recipes(const Run& run);

// `examples` are the programs that the rules have solved for, to reach changed lines. Those that
// reach a line which fuzzing has not go into the fuzzer's hands: it runs them, and variants of
// them.
void fuzz_examples(Run& run, const std::vector<bpf::Case>& examples);

// Proves the code of the programs that the fuzzer has kept, for all inputs.
void prove_kept_programs(Run& run, const Proofs& proofs);

}  // namespace jitcheck::check
