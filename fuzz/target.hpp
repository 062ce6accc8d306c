// What libFuzzer calls, in a campaign's workers and in the plain binary alike.
#pragma once

#include <span>

#include "fuzz/seen_features.hpp"
#include "fuzz/steering.hpp"
#include "generators/instruction_set.hpp"
#include "oracle/compare/oracle.hpp"

namespace jitcheck::fuzz {

using RecipeBytes = std::span<const std::uint8_t>;

struct Drawn {
  bpf::Case test_case;
  bool is_from_seed = false;
};

// With seeds, one recipe in four is only the random source for a variant of one of them.
Drawn case_from(RecipeBytes bytes, const generators::InstructionSet& instructions,
                std::span<const bpf::Case> seeds);

class Target {
 public:
  // Has libFuzzer follow the coverage of this JIT, and of no other that is loaded.
  Target(oracle::Oracle& oracle, const generators::Machines& machines, const Focus& focus = {},
         SeenFeatures seen = SeenFeatures());

  struct Result {
    bpf::Case test_case;
    std::optional<oracle::Divergence> divergence;
    std::size_t executions = 0;  // none if it was not compiled
    bool may_breed = false;
    bool is_kept = false;  // it may breed, reaches something new, and has passed in Unicorn too
  };
  Result test(RecipeBytes bytes, std::span<const bpf::Case> seeds = {});

  void share_coverage() const;
  [[nodiscard]] const Steering& steering() const { return steering_; }

  // libFuzzer runs the whole corpus before its first mutation.
  static bool has_mutated();
  // False while it runs the corpus, or what other workers have added to that.
  static bool is_given_mutant();

 private:
  Result run(RecipeBytes bytes, std::span<const bpf::Case> seeds);

  oracle::Oracle& oracle_;
  generators::InstructionSet instructions_;
  std::vector<const host::Library*> libraries_;
  Steering steering_;
  SeenFeatures seen_;
};

}  // namespace jitcheck::fuzz
