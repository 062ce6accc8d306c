#include "probe/dwarf/die.hpp"

#include <filesystem>

namespace jitcheck::probe {

Die Die::unit() const {
  Dwarf_Die found{};
  dwarf_diecu(&raw_, &found, nullptr, nullptr);
  return Die(found);
}

std::vector<Die> Die::children() const {
  std::vector<Die> all;
  Dwarf_Die child;
  for (int end = dwarf_child(&raw_, &child); end == 0; end = dwarf_siblingof(&child, &child))
    all.emplace_back(child);
  return all;
}

std::optional<Dwarf_Attribute> Die::attribute(unsigned name) const {
  Dwarf_Attribute found;
  return dwarf_attr_integrate(&raw_, name, &found) != nullptr ? std::optional(found) : std::nullopt;
}

std::string_view Die::text(unsigned name) const {
  auto found = attribute(name);
  const char* letters = found ? dwarf_formstring(&*found) : nullptr;
  return letters != nullptr ? letters : "";
}

std::optional<Word> Die::number(unsigned name) const {
  auto found = attribute(name);
  Dwarf_Word value = 0;
  return found && dwarf_formudata(&*found, &value) == 0 ? std::optional(value) : std::nullopt;
}

std::optional<Die> Die::reference(unsigned name) const {
  auto found = attribute(name);
  Dwarf_Die target;
  if (!found || dwarf_formref_die(&*found, &target) == nullptr) return std::nullopt;
  return Die(target);
}

// dwarf_decl_file() takes file 0 for none, where DWARF 5 means the unit's own.
std::string Die::file(unsigned name) const {
  const auto found = attribute(name);
  Dwarf_Die owner;
  Dwarf_Files* files = nullptr;
  if (!found ||
      dwarf_cu_die(found->cu, &owner, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
          nullptr ||
      dwarf_getsrcfiles(&owner, &files, nullptr) != 0)
    return "";
  return full_path(Die(owner), dwarf_filesrc(files, number(name).value_or(0), nullptr, nullptr));
}

std::vector<Range> Die::ranges() const {
  std::vector<Range> all;
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&raw_, next, &base, &start, &end)) > 0;)
    all.push_back({start, end - start});
  return all;
}

std::optional<Word> Die::entry() const {
  if (Dwarf_Addr address = 0; dwarf_entrypc(&raw_, &address) == 0) return address;
  const std::vector<Range> all = ranges();
  return all.empty() ? std::nullopt : std::optional(all[0].start);
}

std::string full_path(const Die& unit, const char* path) {
  if (path == nullptr) return "";
  const std::string directory(unit.text(DW_AT_comp_dir));
  const bool is_joined = std::string_view(path).starts_with(directory + "/");
  return (std::filesystem::path(is_joined ? "" : directory) / path).lexically_normal();
}

}  // namespace jitcheck::probe
