// Where each line of a function starts, in one copy of its code.
#include <algorithm>
#include <climits>
#include <set>

#include "probe/dwarf/location.hpp"
#include "probe/dwarf/units.hpp"
#include "probe/functions.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

void add_inlined_calls(const Die& scope, std::vector<Die>& calls) {
  for (const Die& child : scope.children()) {
    if (child.tag() == DW_TAG_inlined_subroutine) calls.push_back(child);
    if (child.tag() == DW_TAG_lexical_block) add_inlined_calls(child, calls);
  }
}

}  // namespace

// The code of a function includes that of later ones in its file which it has inlined.
unsigned FunctionFinder::line_after(const Function& function, const Die& unit) {
  const auto [known, is_new] = definitions_.try_emplace(unit.raw()->addr);
  for (const Die& die : is_new ? definitions_in(unit) : std::vector<Die>{})
    known->second.emplace(die.line(), die);
  for (auto next = known->second.upper_bound(function.line); next != known->second.end(); ++next) {
    if (next->second.file(DW_AT_decl_file) == function.file) return next->first;
  }
  return UINT_MAX;
}

void FunctionFinder::find_starts(const Function& function, Instance& instance) {
  const Die unit = instance.die.unit();
  const unsigned end = line_after(function, unit);
  const Word entry = instance.die.entry().value_or(0);
  const Symbol* home = binary_.symbol_at(entry);
  if (home == nullptr || !home->is_function) return;  // the linker has dropped it
  std::map<unsigned, std::set<Word>> found;
  const auto add = [&](const std::string& file, unsigned line, Word address) {
    if (line >= function.line && line < end && file == function.file) found[line].insert(address);
  };
  for (const Range& range : instance.die.ranges()) {
    for (const Row& row : instance.table->rows_in(range)) {
      if (mark_ != 0 ? row.column == mark_ : row.is_statement)
        add(*row.file, row.line, row.address);
    }
  }
  if (mark_ == 0) {
    // gcc marks where each statement starts. clang gives an inlined call only the callee's lines.
    const bool marks_statements = unit.text(DW_AT_producer).starts_with("GNU");
    std::vector<Die> calls;
    add_inlined_calls(instance.die, calls);
    for (const Die& call : calls) {
      const unsigned line = call.number(DW_AT_call_line).value_or(0);
      if (call.entry() && (!marks_statements || !found.contains(line)))
        add(call.file(DW_AT_call_file), line, *call.entry());
    }
    found[function.line] = {entry};
    // gcc has split this off the middle of the function.
    if (instance.callers.empty() && home->name.contains(".part.")) found.erase(function.line);
  }
  const bool skips_prologue =
      instance.callers.empty() &&
      std::ranges::any_of(instance.die.children(), [&](const Die& each) {
        return each.tag() == DW_TAG_formal_parameter && is_stored_by_prologue(each, instance.die);
      });
  for (const auto& [line, addresses] : found) {
    std::vector<Word> starts(addresses.begin(), addresses.end());
    std::erase_if(starts, [&](Word address) { return binary_.symbol_at(address) == nullptr; });
    // Cold code can lie before the rest.
    std::ranges::sort(
        starts, {}, [&](Word address) { return std::pair(!home->range.holds(address), address); });
    if (starts.empty()) continue;
    if (skips_prologue && starts[0] == entry) starts = {instance.table->prologue_end(instance.die)};
    instance.starts[line] = std::move(starts);
  }
}

}  // namespace jitcheck::probe
