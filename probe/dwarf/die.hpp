// A thin wrapper around one of libdw's entries.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::probe {

// A debugging information entry. An inlined copy has the attributes of its original too.
class Die {
 public:
  explicit Die(const Dwarf_Die& raw) : raw_(raw) {}

  [[nodiscard]] Dwarf_Die* raw() const { return &raw_; }
  [[nodiscard]] int tag() const { return dwarf_tag(&raw_); }
  [[nodiscard]] std::string_view name() const { return text(DW_AT_name); }
  [[nodiscard]] Die unit() const;
  [[nodiscard]] std::vector<Die> children() const;

  [[nodiscard]] bool has_own(unsigned name) const { return dwarf_hasattr(&raw_, name) != 0; }
  [[nodiscard]] std::optional<Dwarf_Attribute> attribute(unsigned name) const;
  [[nodiscard]] std::string_view text(unsigned name) const;
  [[nodiscard]] std::optional<Word> number(unsigned name) const;
  [[nodiscard]] std::optional<Die> reference(unsigned name) const;
  // For DW_AT_decl_file and DW_AT_call_file.
  [[nodiscard]] std::string file(unsigned name) const;
  [[nodiscard]] unsigned line() const { return number(DW_AT_decl_line).value_or(0); }

  [[nodiscard]] std::vector<Range> ranges() const;
  [[nodiscard]] bool holds(Word address) const { return dwarf_haspc(&raw_, address) == 1; }
  [[nodiscard]] std::optional<Word> entry() const;

  bool operator==(const Die& other) const { return raw_.addr == other.raw_.addr; }

 private:
  mutable Dwarf_Die raw_;  // libdw caches in it
};

// One spelling for each file of a unit.
std::string full_path(const Die& unit, const char* path);

}  // namespace jitcheck::probe
