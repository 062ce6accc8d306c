// Finds the symbols and the statements in which two builds differ.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "check/change/symbols.hpp"

namespace jitcheck::change {

// A function that only has a new name is no difference, and neither are its callers.
class Difference {
 public:
  Difference(const Symbols& base, const Symbols& tree);

  // Those that were changed, added or removed, by their names in the tree where they have one.
  [[nodiscard]] const Names& symbols() const { return symbols_; }
  // Null if that side lacks it.
  [[nodiscard]] const Symbol* before(const std::string& name) const;
  [[nodiscard]] const Symbol* after(const std::string& name) const;
  [[nodiscard]] std::string name_in_base(const std::string& name) const;

  struct Edit {
    std::string function;
    const Symbol* symbol = nullptr;
    const Statement* statement = nullptr;
    bool is_replaced = false;  // by just one statement of the tree
  };
  struct Edits {
    std::vector<Edit> added, removed;
  };
  // Of those functions. A statement that has moved from one of them to another is in neither list.
  [[nodiscard]] Edits edits_in(const Names& functions) const;

 private:
  [[nodiscard]] std::string renamed(std::string text) const;
  [[nodiscard]] std::string content_of(const Symbol& symbol, bool is_of_base) const;
  bool find_rename();
  void add_edits(const std::string& function, std::string Statement::* text, Edits& edits) const;

  const Symbols& base_;
  const Symbols& tree_;
  std::map<std::string, std::string> old_names_;  // by the new ones
  Names symbols_;
};

}  // namespace jitcheck::change
