#include "generators/mutate.hpp"

#include <algorithm>
#include <array>

#include "generators/attachments.hpp"
#include "generators/generate.hpp"

namespace jitcheck::generators {
namespace {

using GeneList = std::vector<Gene>;

GeneList::iterator at(GeneList& genes, std::size_t index) {
  return genes.begin() + static_cast<std::ptrdiff_t>(index);
}

std::span<const Gene> some_run(const GeneList& genes, Random& random, std::size_t longest) {
  const auto rest = std::span(genes).subspan(random.below(genes.size()));
  return rest.first(std::min(rest.size(), random.between(1, longest)));
}

void insert(Recipe& recipe, const GeneList& added, Random& random) {
  recipe.genes.insert(at(recipe.genes, random.below(recipe.genes.size() + 1)), added.begin(),
                      added.end());
  if (recipe.genes.size() > kMaxGenes) recipe.genes.resize(kMaxGenes);
}

void change_field(Gene& gene, Random& random) {
  const Gene fresh = Style(random).gene(random, gene.action);
  const int step = random.pick(std::array{-8, -1, 1, 8});
  switch (random.below(9)) {
    case 0: gene.form = fresh.form; break;
    case 1: gene.first = fresh.first; break;
    case 2: gene.second = fresh.second; break;
    case 3: gene.variant ^= 1U << random.below(8); break;
    case 4: gene.span = fresh.span; break;
    case 5: gene.offset = fresh.offset; break;
    case 6: gene.offset = static_cast<std::int16_t>(gene.offset + step); break;
    case 7: gene.value = fresh.value; break;
    default: gene.value += as_word(step);
  }
}

void change_settings(Recipe& recipe, Random& random) {
  recipe.seed = random.next();
  recipe.settings = (recipe.settings.has_attachments ? generate_attachments(random).settings
                                                     : random_settings(random));
}

}  // namespace

void mutate(Recipe& recipe, Random& random) {
  GeneList& genes = recipe.genes;
  const std::size_t choice = genes.empty() ? 0 : random.below(12);
  const std::size_t index = random.below(genes.size());
  if (choice <= 1) {
    const Style style(random);
    GeneList added(random.between(1, 4));
    for (Gene& gene : added)
      gene = style.gene(random, static_cast<Action>(random.below(kActionCount)));
    insert(recipe, added, random);
  } else if (choice <= 3) {
    genes.erase(at(genes, index), at(genes, std::min(genes.size(), index + random.between(1, 6))));
  } else if (choice == 4) {
    const auto run = some_run(genes, random, 6);
    insert(recipe, {run.begin(), run.end()}, random);
  } else if (choice == 5) {
    std::swap(genes[index], genes[random.below(genes.size())]);
  } else if (choice == 6) {
    change_settings(recipe, random);
  } else {
    change_field(genes[index], random);
  }
}

void cross_over(Recipe& recipe, const Recipe& donor, Random& random) {
  if (random.one_in(2)) recipe.genes.resize(random.below(recipe.genes.size() + 1));
  const auto run = some_run(donor.genes, random, 24);
  insert(recipe, {run.begin(), run.end()}, random);
}

std::vector<Recipe> shrink(const Recipe& recipe) {
  std::vector<Recipe> smaller;
  const std::size_t size = recipe.genes.size();
  for (std::size_t run = size; run != 0; run /= 2) {
    for (std::size_t first = 0; first + run <= size; first += run) {
      GeneList& genes = smaller.emplace_back(recipe).genes;
      genes.erase(at(genes, first), at(genes, first + run));
    }
  }
  for (std::size_t index = 0; index < size; ++index) {
    const Gene& gene = recipe.genes[index];
    if (gene.value != 0) smaller.emplace_back(recipe).genes[index].value = 0;
    if (gene.offset != 0) smaller.emplace_back(recipe).genes[index].offset = 0;
    if (gene.variant != 0) smaller.emplace_back(recipe).genes[index].variant = 0;
  }
  if (recipe.settings != Settings{}) smaller.emplace_back(recipe).settings = {};
  return smaller;
}

}  // namespace jitcheck::generators
