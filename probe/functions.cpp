#include "probe/functions.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "probe/dwarf/units.hpp"
#include "support/format.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

using InstanceVisitor = std::function<void(const Die&, const std::vector<Die>&)>;

void visit_instances(const Die& scope, std::vector<Die>& callers, const InstanceVisitor& visit,
                     unsigned depth = 0) {
  constexpr unsigned kDeepestScope = 256;
  for (const Die& child : depth < kDeepestScope ? scope.children() : std::vector<Die>{}) {
    const int tag = child.tag();
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace)
      visit_instances(child, callers, visit, depth + 1);
    if ((tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine) ||
        (!child.has_own(DW_AT_low_pc) && !child.has_own(DW_AT_ranges)))
      continue;
    std::vector<Die> none;
    std::vector<Die>& chain = tag == DW_TAG_subprogram ? none : callers;
    visit(child, chain);
    chain.push_back(child);
    visit_instances(child, chain, visit, depth + 1);
    chain.pop_back();
  }
}

void for_each_instance(const Die& unit, const InstanceVisitor& visit) {
  std::vector<Die> callers;
  visit_instances(unit, callers, visit);
}

// Either may be the longer: the binary need not know the directories above its sources.
bool is_same_file(const std::string& path, const std::string& given) {
  const std::string requested = fs::path(given).lexically_normal();
  return ("/" + path).ends_with("/" + requested) || path == requested ||
         (!path.empty() && requested.ends_with("/" + path));
}

}  // namespace

std::string Function::spot_at(unsigned absolute_line) const {
  return std::format("{}:{}", name, static_cast<int>(absolute_line - line));
}

std::string nearest_lines(const Function& function, std::vector<unsigned> lines,
                          unsigned requested) {
  constexpr std::size_t kMostLines = 4;
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  std::ranges::sort(lines, {}, [&](unsigned line) {
    return std::pair(std::abs(static_cast<int>(line - requested)), line);
  });
  lines.resize(std::min(lines.size(), kMostLines));
  std::ranges::sort(lines);
  std::vector<std::string> names(lines.size());
  std::ranges::transform(lines, names.begin(), [&](unsigned line) {
    return std::format("{} (line {})", function.spot_at(line), line);
  });
  return listed(names, kMostLines);
}

void FunctionFinder::add_instance(std::vector<Function>& functions, const Die& die,
                                  const std::vector<Die>& callers) {
  const Function requested{std::string(die.name()), die.file(DW_AT_decl_file), die.line()};
  const Die unit = die.unit();
  Instance instance{die, callers, &tables_.try_emplace(unit.raw()->addr, unit).first->second};
  find_starts(requested, instance);
  if (instance.starts.empty()) return;
  auto function = std::ranges::find_if(functions, [&](const Function& each) {
    return each.name == requested.name && each.line == requested.line &&
           each.file == requested.file;
  });
  if (function == functions.end()) function = functions.insert(function, requested);
  function->last_line = std::max(function->last_line, instance.starts.rbegin()->first);
  function->instances.push_back(std::move(instance));
}

std::vector<Function> FunctionFinder::functions_named(std::string_view name) {
  std::vector<Function> functions;
  for (const Die& unit : units_with_function(binary_, name)) {
    for_each_instance(unit, [&](const Die& die, const std::vector<Die>& callers) {
      if (die.name() == name) add_instance(functions, die, callers);
    });
  }
  return functions;
}

std::vector<Function> FunctionFinder::functions_around(const Spot& spot) {
  const std::vector<Die> units = units_with_file(binary_, fs::path(spot.file).filename().string());
  std::multimap<unsigned, Die, std::greater<>> earlier;
  for (const Die& unit : units) {
    for (const Die& die : definitions_in(unit)) {
      if (die.line() <= spot.line) earlier.emplace(die.line(), die);
    }
  }
  // Thousands of units repeat a header's functions, and asking one for its file is slow.
  const bool is_header = spot.file.ends_with(".h");
  std::set<std::pair<unsigned, std::string_view>> asked;
  std::map<std::string, Die> nearest;  // by file, the function that starts last before the line
  for (const auto& [line, die] : earlier) {
    if (is_header && !nearest.empty()) break;
    if (is_header && !asked.emplace(line, die.name()).second) continue;
    const std::string file = die.file(DW_AT_decl_file);
    if (is_same_file(file, spot.file)) nearest.try_emplace(file, die);
  }
  if (nearest.empty()) {
    throw InputError("{}: it has no code from line {} of a file {}", binary_.title(), spot.line,
                     excerpt(spot.file));
  }
  std::vector<std::string> files;
  files.reserve(nearest.size());
  for (const auto& [file, die] : nearest) files.push_back(file);
  if (files.size() > 1)
    throw InputError("{}: give more of its path; it may be {}", spot.file, listed(files, 8));
  const Die& owner = nearest.begin()->second;
  std::vector<Function> functions = functions_named(owner.name());
  std::erase_if(functions, [&](const Function& each) {
    return each.line != owner.line() || !is_same_file(each.file, spot.file);
  });
  if (functions.empty()) throw InputError("{}:{}: it has no code", spot.file, spot.line);
  return functions;
}

InputError FunctionFinder::unknown_function(const std::string& name) const {
  constexpr std::size_t kMostUnitsToWalk = 200;
  std::vector<std::string_view> names;
  for (const Symbol& symbol : binary_.symbols()) {
    if (symbol.is_function && !symbol.is_padding())
      names.push_back(symbol.name.substr(0, symbol.name.find('.')));
  }
  // Those that are only ever inlined have no symbol.
  for (const Die& unit :
       binary_.units().size() <= kMostUnitsToWalk ? binary_.units() : std::vector<Die>{})
    for_each_instance(unit, [&](const Die& die, const auto&) { names.push_back(die.name()); });
  if (std::ranges::contains(names, name)) {
    return InputError("{}: its debug info has no code for {}, which may be assembly or an alias",
                      binary_.title(), name);
  }
  return InputError("{}: it has no function {}{}", binary_.title(), excerpt(name),
                    suggestion(name, names));
}

Word FunctionFinder::address_of(const Spot& spot) const {
  const auto symbol = std::ranges::find(binary_.symbols(), spot.function, &Symbol::name);
  if (symbol == binary_.symbols().end()) throw unknown_function(spot.function);
  if (*spot.offset >= symbol->range.size) {
    throw InputError("{}+{}: the function has only {} bytes", spot.function, *spot.offset,
                     symbol->range.size);
  }
  return symbol->range.start + *spot.offset;
}

std::optional<Function> FunctionFinder::function_at(Word address, bool deepest) {
  std::vector<Function> functions;
  for (const Die& unit : binary_.units()) {
    if (!unit.holds(address)) continue;
    for_each_instance(unit, [&](const Die& die, const std::vector<Die>& callers) {
      if ((deepest || callers.empty()) && die.holds(address)) add_instance(functions, die, callers);
    });
  }
  return functions.empty() ? std::nullopt : std::optional(std::move(functions.back()));
}

std::vector<Function> FunctionFinder::functions_for(const Spot& spot) {
  if (spot.offset) {
    if (auto function = function_at(address_of(spot), true)) return {std::move(*function)};
    throw unknown_function(spot.function);
  }
  if (spot.function.empty()) return functions_around(spot);
  std::vector<Function> functions = functions_named(spot.function);
  if (functions.empty()) throw unknown_function(spot.function);
  const std::string one_file = functions[0].file;
  std::erase_if(functions, [&](const Function& each) {
    return !spot.file.empty() && !is_same_file(each.file, spot.file);
  });
  if (functions.empty())
    throw InputError("{} is in {}, not in {}", spot.function, one_file, excerpt(spot.file));
  return functions;
}

std::vector<Site> FunctionFinder::sites_for(const Spot& spot,
                                            const std::vector<Function>& functions) {
  const Function& first = functions.front();
  if (spot.offset) {
    const Instance& instance = first.instances.back();
    const Word address = address_of(spot);
    const Row* row = instance.table->row_at(address);
    if (row == nullptr || row->address != address) {
      throw InputError("{}+{}: the line table shows no instruction that starts there",
                       spot.function, *spot.offset);
    }
    const bool is_its_own = *row->file == first.file && row->line >= first.line;
    return {{&first, &instance, is_its_own ? row->line : first.line, address}};
  }
  const auto line_in = [&](const Function& function) {
    return spot.line + (spot.function.empty() ? 0 : function.line);
  };
  std::map<Word, Site> by_address;  // a function inlined in itself comes later, and wins
  for (const Function& function : functions) {
    for (const Instance& instance : function.instances) {
      const auto starts = instance.starts.find(line_in(function));
      if (starts != instance.starts.end())
        by_address[starts->second[0]] = {&function, &instance, starts->first, starts->second[0]};
    }
  }
  std::vector<Site> sites;
  sites.reserve(by_address.size());
  for (const auto& [address, site] : by_address) sites.push_back(site);
  if (!sites.empty()) return sites;
  std::vector<unsigned> lines;
  for (const Instance& instance : first.instances) {
    for (const auto& [line, starts] : instance.starts) lines.push_back(line);
  }
  const bool may_be_absolute =
      spot.line >= first.line && spot.line <= first.last_line && line_in(first) > first.last_line;
  throw InputError("{} ({}:{}): no code starts on this line; the nearest with code are {}{}",
                   first.spot_at(line_in(first)), first.file, line_in(first),
                   nearest_lines(first, lines, line_in(first)),
                   may_be_absolute ? std::format(". LINE counts from the function's start; did you "
                                                 "mean {}?",
                                                 first.spot_at(spot.line))
                                   : "");
}

}  // namespace jitcheck::probe
