// The programs that both ways of testing a JIT are timed on.
#pragma once

#include "bpf/loader/loadable.hpp"
#include "generators/instruction_set.hpp"
#include "generators/recipe.hpp"

namespace jitcheck::throughput {

struct Sample {
  std::vector<generators::Recipe> recipes;
  std::vector<loader::Loadable> loadables;  // the same, for bpf(2)
};

// Generated programs of one function and about 64 instructions, which the verifier should accept.
Sample make_sample(std::size_t count, const bpf::TreeFeatures& features);

}  // namespace jitcheck::throughput
