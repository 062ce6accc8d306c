#include "probe/dwarf/units.hpp"

#include <algorithm>
#include <bitset>
#include <cstring>
#include <set>

namespace jitcheck::probe {
namespace {

std::uint32_t offset_at(const char* bytes) {
  std::uint32_t offset = 0;
  std::memcpy(&offset, bytes, sizeof offset);
  return offset;
}

std::size_t find_bytes(std::string_view bytes, std::string_view part, std::size_t from = 0) {
  const void* found = from < bytes.size()
                          ? memmem(&bytes[from], bytes.size() - from, part.data(), part.size())
                          : nullptr;
  return found != nullptr ? static_cast<const char*>(found) - bytes.data() : std::string_view::npos;
}

class OffsetSet {
 public:
  void add(std::uint32_t offset) {
    offsets_.insert(offset);
    sieve_.set(hash(offset));
  }

  [[nodiscard]] bool occurs_in(std::string_view bytes) const {
    for (std::size_t at = 0; !offsets_.empty() && at + 4 <= bytes.size(); ++at) {
      const std::uint32_t offset = offset_at(&bytes[at]);
      if (sieve_[hash(offset)] && offsets_.contains(offset)) return true;
    }
    return false;
  }

 private:
  static std::uint32_t hash(std::uint32_t offset) { return (offset * 0x9e3779b1) >> 16; }

  std::set<std::uint32_t> offsets_;
  std::bitset<1 << 16> sieve_;
};

// A string is held in place, or as an offset into a table where it may be the end of a longer one.
class Mention {
 public:
  Mention(std::string_view text, std::string_view table, bool may_have_prefix)
      : text_(std::string(text) + '\0') {
    for (std::size_t at = 0; (at = find_bytes(table, text_, at)) != std::string_view::npos; ++at) {
      const std::size_t first = may_have_prefix ? table.rfind('\0', at) + 1 : at;
      for (std::size_t offset = first; offset <= at; ++offset) offsets_.add(offset);
    }
  }

  [[nodiscard]] bool occurs_in(std::string_view bytes) const {
    return offsets_.occurs_in(bytes) || find_bytes(bytes, text_) != std::string_view::npos;
  }

 private:
  std::string text_;
  OffsetSet offsets_;
};

// A unit's part of a section starts with its length. That of 64-bit DWARF reads as all the rest.
std::string_view contribution(std::string_view section, Word start) {
  if (!Range{0, section.size()}.holds(start, 4)) return {};
  return section.substr(start, std::size_t{4} + offset_at(&section[start]));
}

std::string_view bytes_of(const Die& unit, std::string_view info) {
  return contribution(info, dwarf_dieoffset(unit.raw()) - dwarf_cuoffset(unit.raw()));
}

// Not if part of the debug info is in other files, or compressed in GNU's old way.
bool is_searchable(const Binary& binary) {
  return !binary.debug_section(".debug_info").empty() &&
         binary.debug_section(".gnu_debugaltlink").empty() &&
         std::ranges::all_of(binary.units(), [&](const Die& unit) {
           return dwarf_cu_getdwarf(unit.raw()->cu) == binary.dwarf();
         });
}

// Adds those that another unit may have inlined at link time.
bool defines(const Die& unit, std::string_view name, OffsetSet& originals) {
  bool is_defined = false;
  for (const Die& function : definitions_in(unit)) {
    if (function.name() != name) continue;
    is_defined = true;
    if (!function.entry()) originals.add(dwarf_dieoffset(function.raw()));
  }
  return is_defined;
}

}  // namespace

std::vector<Die> definitions_in(const Die& unit) {
  std::vector<Die> found, scopes{unit};
  while (!scopes.empty()) {
    const std::vector<Die> children = scopes.back().children();
    scopes.pop_back();
    for (const Die& child : children) {
      const int tag = child.tag();
      if (tag == DW_TAG_namespace) scopes.push_back(child);
      if (tag == DW_TAG_subprogram && !child.has_own(DW_AT_declaration)) found.push_back(child);
    }
  }
  return found;
}

std::vector<Die> units_with_function(const Binary& binary, std::string_view name) {
  constexpr Word kTableHeader = 8;
  if (!is_searchable(binary)) return binary.units();
  const std::string_view info = binary.debug_section(".debug_info");
  const std::string_view tables = binary.debug_section(".debug_str_offsets");
  const Mention mention(name, binary.debug_section(".debug_str"), false);
  OffsetSet originals;
  std::vector<Die> found, others;
  for (const Die& unit : binary.units()) {
    const Word table = unit.number(DW_AT_str_offsets_base).value_or(0) - kTableHeader;
    const bool is_named =
        mention.occurs_in(contribution(tables, table)) || mention.occurs_in(bytes_of(unit, info));
    (is_named && defines(unit, name, originals) ? found : others).push_back(unit);
  }
  std::ranges::copy_if(others, std::back_inserter(found),
                       [&](const Die& unit) { return originals.occurs_in(bytes_of(unit, info)); });
  return found;
}

std::vector<Die> units_with_file(const Binary& binary, std::string_view name) {
  if (!is_searchable(binary)) return binary.units();
  const std::string_view tables = binary.debug_section(".debug_line");
  const Mention mention(name, binary.debug_section(".debug_line_str"), true);
  std::vector<Die> found;
  std::ranges::copy_if(binary.units(), std::back_inserter(found), [&](const Die& unit) {
    const auto table = unit.number(DW_AT_stmt_list);
    return table && mention.occurs_in(contribution(tables, *table));
  });
  return found;
}

}  // namespace jitcheck::probe
