#include "check/change/symbols.hpp"

namespace jitcheck::change {

void Symbols::add(const Symbols& other) {
  for (const auto& [name, symbol] : other.by_name) {
    const auto [known, is_new] = by_name.try_emplace(name, symbol);
    if (is_new || symbol.is_weak || symbol.file == known->second.file) continue;
    if (known->second.is_weak) {
      known->second = symbol;
    } else {
      // Two files have a static function of one name. Neither may hide a change to the other.
      by_name[name + " in " + symbol.file] = symbol;
      by_name[name].references.insert(name + " in " + symbol.file);
    }
  }
  struct_files.insert(other.struct_files.begin(), other.struct_files.end());
  fields.insert(other.fields.begin(), other.fields.end());
}

Names Symbols::closure_of(Names names) const {
  for (std::vector pending(names.begin(), names.end()); !pending.empty();) {
    const auto symbol = by_name.find(pending.back());
    pending.pop_back();
    if (symbol == by_name.end()) continue;
    for (const std::string& name : symbol->second.references) {
      if (names.insert(name).second) pending.push_back(name);
    }
  }
  return names;
}

}  // namespace jitcheck::change
