// Reads DWARF's table of lines.
#pragma once

#include <map>
#include <span>

#include "probe/dwarf/die.hpp"

namespace jitcheck::probe {

struct Row {
  Word address = 0;
  const std::string* file = nullptr;
  unsigned line = 0, column = 0;
  bool is_statement = false;
  bool ends_prologue = false;
};

// Which source line each address of a unit comes from.
class LineTable {
 public:
  explicit LineTable(const Die& unit);
  LineTable(const LineTable&) = delete;
  LineTable& operator=(const LineTable&) = delete;
  ~LineTable() = default;

  // In the order of their addresses.
  [[nodiscard]] std::span<const Row> rows_in(Range range) const;
  // The last that starts at or before it.
  [[nodiscard]] const Row* row_at(Word address) const;
  // Where the frame of a function that is not inlined has been set up.
  [[nodiscard]] Word prologue_end(const Die& function) const;

 private:
  std::map<const char*, std::string> files_;
  std::vector<Row> rows_;
};

}  // namespace jitcheck::probe
