#include "check/exercise.hpp"

#include "fuzz/coverage.hpp"
#include "kernel/source/locate.hpp"

namespace jitcheck::check {

change::Names places_reached(oracle::Oracle& oracle, const Trees& trees, bool counts_dead) {
  change::Names reached, dead, live;
  for (const host::Library* library : fuzz::load_libraries(oracle.jit(), trees.machines)) {
    for (const host::CoveragePoint& point : library->coverage()) {
      for (const unsigned column : point.columns) {
        const std::string place = host::place_of(point.file, point.line, column, point.way);
        (point.is_dead ? dead : live).insert(place);
        if (point.is_reached) reached.insert(place);
      }
    }
  }
  if (counts_dead) std::ranges::set_difference(dead, live, std::inserter(reached, reached.end()));
  return reached;
}

change::Names places_exercised(Run& run, const change::Names& proved_places) {
  change::Names reached = places_reached(run.oracle(), run.trees(), false);
  reached.insert(proved_places.begin(), proved_places.end());
  return reached;
}

std::size_t count_lines_not_run(Run& run, const change::Names& proved_places) {
  const change::Names reached = places_exercised(run, proved_places);
  return std::ranges::count_if(
      run.change().lines, [&](const auto& each) { return !each.second.is_exercised(reached); });
}

std::size_t StoppingRule::count_lines_reached() const {
  const bool counts_verifier = run_.base_oracle() == nullptr || run_.change().is_of_verifier;
  std::set<std::pair<std::string_view, unsigned>> lines;
  for (const host::Library* library :
       fuzz::load_libraries(run_.oracle().jit(), run_.trees().machines)) {
    for (const host::CoveragePoint& point : library->coverage()) {
      if (point.is_reached && (counts_verifier || point.file.starts_with(tree::kJitDirectory)))
        lines.emplace(point.file, point.line);
    }
  }
  return lines.size();
}

bool StoppingRule::operator()(const fuzz::Effort& effort) {
  constexpr std::uint64_t kLeastTests = 10'000, kFlatTests = 4000, kLeastTestsOfChange = 1000;
  // With no base any line may have changed, and nothing can be steered to. Nor can deleted lines,
  // which the corpus must later reach at the base.
  const std::uint64_t scale =
      run_.base_oracle() != nullptr && run_.change().deleted.empty() ? 1 : 4;
  if (const std::size_t lines = count_lines_reached(); lines > std::exchange(lines_, lines))
    tests_at_last_line_ = effort.tests;
  return effort.tests >=
             std::max(kLeastTests * scale, tests_at_last_line_ + (kFlatTests * scale)) &&
         effort.tests_of_focus >= kLeastTestsOfChange &&
         count_lines_not_run(run_, proved_places_) == 0;
}

}  // namespace jitcheck::check
