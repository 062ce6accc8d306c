// Makes random recipes.
#pragma once

#include "generators/recipe.hpp"
#include "support/random.hpp"

namespace jitcheck::generators {

// A mix of actions, registers and forms. Each function gets its own, so that some use very few.
class Style {
 public:
  explicit Style(Random& random, bool provokes_rewrites = false);

  Gene gene(Random& random) const;
  Gene gene(Random& random, Action action) const;

 private:
  std::vector<Action> actions_;  // with repeats for weight
  std::vector<std::uint8_t> registers_;
  std::vector<std::uint8_t> forms_;  // empty for all
  std::vector<Place> places_;
};

Settings random_settings(Random& random);

Recipe generate(Random& random);
// Each function does one or two things, so that a failure has few suspects.
Recipe generate_small(Random& random);

}  // namespace jitcheck::generators
