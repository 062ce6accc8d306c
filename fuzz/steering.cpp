#include "fuzz/steering.hpp"

#include <utility>

namespace jitcheck::fuzz {

Steering::Steering(const Focus& focus, std::span<const host::Library* const> libraries)
    : parts_(focus.size()) {
  std::multimap<std::string_view, std::size_t> parts_by_place;
  std::size_t part = 0;
  for (const std::set<std::string>& places : focus) {
    for (const std::string& place : places) parts_by_place.emplace(place, part);
    ++part;
  }
  std::map<const std::uint8_t*, std::size_t> numbers;
  for (const host::Library* library : libraries.first(focus.empty() ? 0 : libraries.size())) {
    for (const host::CoveragePoint& point : library->coverage()) {
      for (const unsigned column : point.is_dead ? std::vector<unsigned>{} : point.columns) {
        const auto [first, last] =
            parts_by_place.equal_range(host::place_of(point.file, point.line, column, point.way));
        for (auto each = first; each != last; ++each) {
          std::uint8_t* mark = &library->marks()[point.mark];
          const auto [known, is_new] = numbers.try_emplace(mark, marks_.size());
          if (is_new) marks_.push_back({mark});
          parts_[each->second].marks.push_back(known->second);
        }
      }
    }
  }
}

void Steering::begin() {
  for (Mark& mark : marks_) mark.before = std::exchange(*mark.place, 0);
}

void Steering::end(std::span<const std::uint8_t> recipe, bool may_breed) {
  constexpr std::size_t kKeptRecipes = 64;
  for (Mark& mark : marks_) {
    mark.is_reached = *mark.place != 0;
    *mark.place |= mark.before;
  }
  ++tests_;
  for (Part& part : parts_) {
    if (!may_breed ||
        std::ranges::none_of(part.marks, [&](std::size_t each) { return marks_[each].is_reached; }))
      continue;
    // Later recipes are mostly mutants of earlier ones, so a fair sample of all is kept.
    const std::size_t slot =
        ++part.tests <= kKeptRecipes ? part.recipes.size() : scramble(tests_, 0) % part.tests;
    if (slot == part.recipes.size() && slot < kKeptRecipes) part.recipes.emplace_back();
    if (slot < kKeptRecipes) part.recipes[slot].assign(recipe.begin(), recipe.end());
  }
}

const Steering::Part* Steering::rarest() const {
  const Part* found = nullptr;
  for (const Part& part : parts_) {
    if (part.tests != 0 && (found == nullptr || part.tests < found->tests)) found = &part;
  }
  return found;
}

std::optional<generators::Recipe> Steering::pick(Random& random) const {
  constexpr std::uint64_t kOneInEnough = 4;
  const Part* part = rarest();
  if (part == nullptr || part->tests * kOneInEnough > tests_) return std::nullopt;
  return generators::from_bytes(part->recipes[random.below(part->recipes.size())]);
}

std::uint64_t Steering::fewest_tests() const {
  const Part* part = rarest();
  return part != nullptr ? part->tests : tests_;
}

}  // namespace jitcheck::fuzz
