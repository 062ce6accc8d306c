#include "probe/hosted/watch.hpp"

#include <algorithm>

#include "probe/hosted/debuggee.hpp"
#include "probe/placement.hpp"

namespace jitcheck::probe {
namespace {

constexpr std::size_t kMostHits = 100'000;
constexpr std::uint8_t kFiller = 0;  // as the JIT under test has it

struct Sightings {
  std::vector<Hit> hits;
  std::size_t count = 0;
  std::optional<std::string> failure;
};

// It compiles twice, with other bytes in the locals. A value that follows those was never set.
Sightings sight(Debuggee& debuggee, const std::vector<Placement>& placements,
                std::optional<Word> only_moment) {
  std::vector<Site> sites(placements.size());
  std::ranges::transform(placements, sites.begin(), &Placement::site);
  const auto run = [&](std::uint8_t filler) {
    Sightings seen;
    seen.failure = debuggee.compile(sites, filler, [&](std::size_t site, Word moment) {
      if (only_moment.value_or(moment) != moment || ++seen.count > kMostHits) return;
      Hit& hit = seen.hits.emplace_back(debuggee.position());
      for (const Fetch& fetch : placements[site].fetches)
        hit.readings.push_back(debuggee.read(fetch));
    });
    return seen;
  };
  std::vector<Sightings> runs;
  // From one place, so that the stack is at the same addresses.
  for (const std::uint8_t filler : {kFiller, std::uint8_t{0xa5}}) runs.push_back(run(filler));
  for (std::size_t hit = 0; runs[0].count == runs[1].count && hit < runs[0].hits.size(); ++hit) {
    std::vector<Reading>& readings = runs[0].hits[hit].readings;
    const std::vector<Reading>& others = runs[1].hits[hit].readings;
    for (std::size_t index = 0; index < std::min(readings.size(), others.size()); ++index) {
      if (readings[index].text == others[index].text) continue;
      readings[index].text = "(not set)";
      readings[index].number.reset();
    }
  }
  return std::move(runs[0]);
}

// With what each points to, if that is a small struct, such as the JIT's context.
std::vector<Fetch> fetches_of_locals(const Scope& scope) {
  constexpr std::size_t kMostMembers = 24;
  std::vector<Fetch> all;
  const auto add = [&](const std::vector<Fetch>& more) {
    if (more.size() <= kMostMembers) all.append_range(more);
  };
  for (const Die& variable : scope.variables()) {
    Expression expression{.variable = std::string(variable.name())};
    add(scope.fetches_of(variable, expression));
    const Type type = Type::of(variable);
    if (!type.is_pointer() || !type.element().has_members() || !type.element().is_complete())
      continue;
    expression.steps.push_back({Expression::Step::Kind::star});
    add(scope.fetches_of(variable, expression));
  }
  return all;
}

}  // namespace

Answer watch(const Compiling& job, const Spot& spot, const std::vector<Expression>& expressions) {
  Debuggee debuggee(job);
  FunctionFinder& finder = debuggee.finder();
  const std::vector<Function> functions = finder.functions_for(spot);
  const std::vector<Site> sites = finder.sites_for(spot, functions);
  Answer answer{job.title, true};
  // At another start of the line, a hit says what it lacks.
  std::vector<std::string> unused_notes;
  const auto placements =
      place(finder.binary(), with_all_starts(sites), expressions, nullptr, unused_notes);
  SiteRecord& record = answer.sites.emplace_back(record_of(finder.binary(), sites[0]));
  for (const Fetch& fetch : placements[0].fetches)
    record.values.push_back(
        {fetch.name, fetch.type.name(), fetch.type.size(), fetch.type.is_signed()});
  Sightings seen = sight(debuggee, placements, std::nullopt);
  answer.hits = std::move(seen.hits);
  answer.hit_count = seen.count;
  if (seen.count > kMostHits)
    answer.notes.push_back(std::format("only the first {} hits are shown", kMostHits));
  if (seen.failure) answer.notes.push_back("the JIT " + *seen.failure);
  return answer;
}

std::vector<Reading> locals_at(const Compiling& job, const jitcheck::Site& line, Word address) {
  Debuggee debuggee(job);
  FunctionFinder& finder = debuggee.finder();
  const Spot spot{"", line.file, line.line};
  std::vector<Function> functions;
  std::vector<Site> sites;
  try {
    functions = finder.functions_for(spot);
    sites = with_all_starts(finder.sites_for(spot, functions));
  } catch (const InputError&) {
    return {};
  }
  std::vector<Word> moments;
  debuggee.compile(sites, kFiller, [&](std::size_t, Word moment) { moments.push_back(moment); });
  const auto after =
      std::ranges::upper_bound(moments, debuggee.jit().moment_of(address).value_or(~Word{0}));
  if (after == moments.begin()) return {};
  std::vector<Placement> placements(sites.size());
  std::ranges::transform(sites, placements.begin(), [&](const Site& site) {
    return Placement{site, fetches_of_locals(Scope(finder.binary(), site))};
  });
  const Sightings seen = sight(debuggee, placements, after[-1]);
  return seen.hits.empty() ? std::vector<Reading>{} : seen.hits[0].readings;
}

}  // namespace jitcheck::probe
