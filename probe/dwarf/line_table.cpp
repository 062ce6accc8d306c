#include "probe/dwarf/line_table.hpp"

#include <algorithm>

namespace jitcheck::probe {

LineTable::LineTable(const Die& unit) {
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(unit.raw(), &lines, &count) != 0) return;
  rows_.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    Dwarf_Line* line = dwarf_onesrcline(lines, index);
    bool is_end = false;
    dwarf_lineendsequence(line, &is_end);
    if (is_end) continue;
    const char* path = dwarf_linesrc(line, nullptr, nullptr);
    const auto [file, is_new] = files_.try_emplace(path);
    if (is_new) file->second = full_path(unit, path);
    int number = 0, column = 0;
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    Row& row = rows_.emplace_back(
        Row{0, &file->second, static_cast<unsigned>(number), static_cast<unsigned>(column)});
    dwarf_lineaddr(line, &row.address);
    dwarf_linebeginstatement(line, &row.is_statement);
    dwarf_lineprologueend(line, &row.ends_prologue);
  }
}

std::span<const Row> LineTable::rows_in(Range range) const {
  const auto first = std::ranges::lower_bound(rows_, range.start, {}, &Row::address);
  return {first, std::ranges::lower_bound(first, rows_.end(), range.end(), {}, &Row::address)};
}

const Row* LineTable::row_at(Word address) const {
  const auto after = std::ranges::upper_bound(rows_, address, {}, &Row::address);
  return after != rows_.begin() ? &after[-1] : nullptr;
}

// gcc does not mark it. Its second statement is the first after the prologue.
Word LineTable::prologue_end(const Die& function) const {
  const Word entry = function.entry().value_or(0);
  for (const Range& range : function.ranges()) {
    if (!range.holds(entry)) continue;
    const std::span<const Row> rows = rows_in(range);
    auto found = std::ranges::find_if(rows, &Row::ends_prologue);
    if (found == rows.end())
      found = std::ranges::find_if(
          rows, [&](const Row& row) { return row.is_statement && row.address > entry; });
    if (found != rows.end()) return found->address;
  }
  return entry;
}

}  // namespace jitcheck::probe
