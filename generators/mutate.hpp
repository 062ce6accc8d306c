// Mutates, crosses and shrinks recipes.
#pragma once

#include <vector>

#include "generators/recipe.hpp"
#include "support/random.hpp"

namespace jitcheck::generators {

void mutate(Recipe& recipe, Random& random);

// Puts a part of `donor` into `recipe`.
void cross_over(Recipe& recipe, const Recipe& donor, Random& random);

// Smaller or plainer recipes, boldest first.
std::vector<Recipe> shrink(const Recipe& recipe);

}  // namespace jitcheck::generators
