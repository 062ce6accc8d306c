#include "probe/queries.hpp"

#include <algorithm>
#include <functional>

#include "kernel/hosted/ir/pauses.hpp"
#include "probe/tracers/refusals.hpp"
#include "probe/tracers/tracers.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

constexpr unsigned kLongestFunction = 100'000;  // lines

FunctionFinder finder_for(const Binary& binary, const Target& target) {
  return FunctionFinder(binary, target.is_hosted ? host::kPauseColumn : 0);
}

// Debug info does not say where a function ends. It is where the braces have closed.
unsigned last_line_of(const Function& function, std::span<const std::string_view> source) {
  std::ptrdiff_t depth = 0;
  for (unsigned line = std::max(function.line, 1U); line <= source.size(); ++line) {
    const std::string_view text = source[line - 1];
    depth += std::ranges::count(text, '{') - std::ranges::count(text, '}');
    if (line >= function.last_line && (depth <= 0 || text.starts_with('}'))) return line;
  }
  return function.last_line;
}

SourceListing listing_of(const Function& function, const std::optional<std::string>& source,
                         const std::function<bool(Word)>& takes_probe) {
  const std::string text = normalize_text(source.value_or(""));
  const auto lines = split_lines(text);
  SourceListing listing{function.name, function.file, function.line};
  const unsigned last = std::min(last_line_of(function, lines), function.line + kLongestFunction);
  for (unsigned line = function.line; line <= last; ++line) {
    const bool can_probe = std::ranges::any_of(function.instances, [&](const Instance& each) {
      return each.starts.contains(line) && takes_probe(each.starts.at(line).front());
    });
    if (source || can_probe)
      listing.lines.push_back(
          {line, std::string(line - 1 < lines.size() ? lines[line - 1] : ""), can_probe});
  }
  return listing;
}

Whereabouts whereabouts_of(const Binary& binary, const Fetch& fetch) {
  return {fetch.name,
          fetch.type.name(),
          fetch.type.size(),
          fetch.type.is_signed(),
          fetch.lack ? "" : describe_location(binary, fetch),
          fetch.lack ? fetch.lack->why : ""};
}

Whereabouts whereabouts_of(const Binary& binary, const Scope& scope, const Die& variable) {
  const std::string name(variable.name());
  const std::vector<Fetch> fetches = scope.fetches_of(variable, {name, name});
  const Type type = Type::of(variable);
  if (!type.has_members() && !type.is_array()) return whereabouts_of(binary, fetches[0]);
  Whereabouts whole{name, type.name(), type.size()};
  const auto first = std::ranges::find_if(fetches, [](const Fetch& each) { return !each.lack; });
  if (first == fetches.end()) {
    whole.lack = fetches[0].lack->why;
  } else {
    whole.location = std::format("{} is {}", first->name, describe_location(binary, *first));
  }
  return whole;
}

// Its first instruction has been moved up, or a loop has been unrolled.
bool is_mixed_with_earlier_lines(const Site& site) {
  const std::vector<Word>& starts = site.instance->starts.at(site.line);
  if (starts.size() < 2 || starts[1] < site.address) return false;
  const auto rows = site.instance->table->rows_in({site.address + 1, starts[1] - site.address - 1});
  return std::ranges::any_of(rows, [&](const Row& row) {
    return row.is_statement && *row.file == site.function->file && row.line > site.function->line &&
           row.line < site.line;
  });
}

// What the optimizer has done to the line, if a user could be misled by it.
void add_cautions(const Binary& binary, const std::vector<Site>& sites,
                  std::vector<std::string>& notes) {
  constexpr std::size_t kMostNames = 6;
  std::vector<std::string> others, shared, mixed;
  for (const Site& site : sites) {
    for (const Word address : site.instance->starts.at(site.line)) {
      if (address != site.address) others.push_back(name_of_address(binary, address));
    }
    if (is_mixed_with_earlier_lines(site)) mixed.push_back(name_of_address(binary, site.address));
    const Row* last = nullptr;
    for (const Row& row : site.instance->table->rows_in({site.address, 1})) {
      if (row.is_statement && *row.file == site.function->file &&
          site.instance->starts.contains(row.line))
        last = &row;
    }
    if (last != nullptr && last->line != site.line && site.line != site.function->line)
      shared.push_back(
          std::format("{} (line {})", name_of_address(binary, site.address), last->line));
  }
  if (!shared.empty())
    notes.push_back(
        "the line has no instruction of its own, so values are those of a later one at " +
        listed(shared, kMostNames));
  if (!mixed.empty())
    notes.push_back("earlier lines may not have finished at " + listed(mixed, kMostNames));
  if (!others.empty())
    notes.push_back(
        std::format("the line has more code, perhaps copies on other paths, at {}; each can be "
                    "probed by that name",
                    listed(others, kMostNames)));
}

}  // namespace

Answer list_lines(const Target& target, const Spot& spot, const SourceReader& read_source) {
  const Binary binary(target.path, target.title);
  FunctionFinder finder = finder_for(binary, target);
  Answer answer{target.title, target.is_hosted};
  for (const Function& function : finder.functions_for(spot)) {
    const auto source = read_source(function.file);
    if (!source)
      answer.notes.push_back(std::format(
          "{} is not there, so only numbers are shown; name its tree with --kernel or --source",
          function.file));
    answer.listings.push_back(listing_of(function, source, [&](Word address) {
      return target.is_hosted || !why_refused(binary, address);
    }));
  }
  return answer;
}

Answer list_variables(const Target& target, const Spot& spot) {
  const Binary binary(target.path, target.title);
  FunctionFinder finder = finder_for(binary, target);
  const std::vector<Function> functions = finder.functions_for(spot);
  Answer answer{target.title, target.is_hosted};
  for (const Site& site : finder.sites_for(spot, functions)) {
    const Scope scope(binary, site);
    SiteRecord& record = answer.sites.emplace_back(record_of(binary, site));
    for (const Die& variable : scope.variables())
      record.values.push_back(whereabouts_of(binary, scope, variable));
  }
  return answer;
}

Answer define_probes(const Target& target, const Spot& spot,
                     const std::vector<Expression>& expressions, Tracer tracer) {
  const Binary binary(target.path, target.title);
  FunctionFinder finder = finder_for(binary, target);
  const std::vector<Function> functions = finder.functions_for(spot);
  std::vector<Site> sites = finder.sites_for(spot, functions);
  Answer answer{target.title};
  if (tracer != Tracer::none) drop_refused(binary, sites, answer.notes);
  const FetchFilter for_events = [&](Fetch& fetch) { restrict_to_events(binary, fetch); };
  const std::vector<Placement> placements = place(
      binary, sites, expressions, tracer == Tracer::kprobe ? for_events : nullptr, answer.notes);
  if (!spot.offset) add_cautions(binary, sites, answer.notes);
  for (const auto& [site, fetches] : placements) {
    SiteRecord& record = answer.sites.emplace_back(record_of(binary, site));
    for (const Fetch& fetch : fetches) record.values.push_back(whereabouts_of(binary, fetch));
  }
  if (tracer == Tracer::kprobe) write_events(binary, placements, answer);
  if (tracer == Tracer::bpftrace) write_bpftrace(binary, placements, answer);
  return answer;
}

}  // namespace jitcheck::probe
