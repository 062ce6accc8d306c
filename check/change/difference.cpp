#include "check/change/difference.hpp"

#include <algorithm>

#include "kernel/source/hunks.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

std::string mention_of(const std::string& name) { return "@" + name + " "; }

const Symbol* find_symbol(const Symbols& symbols, const std::string& name) {
  const auto found = symbols.by_name.find(name);
  return found != symbols.by_name.end() ? &found->second : nullptr;
}

}  // namespace

Difference::Difference(const Symbols& base, const Symbols& tree) : base_(base), tree_(tree) {
  // One new name can make a caller of that function match too.
  while (find_rename()) continue;
  for (const auto& [name, symbol] : tree.by_name) {
    const Symbol* old = before(name);
    if (old == nullptr || content_of(*old, true) != content_of(symbol, false))
      symbols_.insert(name);
  }
  for (const auto& [name, symbol] : base.by_name) {
    if (after(name) == nullptr && renamed(mention_of(name)) == mention_of(name))
      symbols_.insert(name);
  }
}

std::string Difference::name_in_base(const std::string& name) const {
  return old_names_.contains(name) ? old_names_.at(name) : name;
}

const Symbol* Difference::before(const std::string& name) const {
  return find_symbol(base_, name_in_base(name));
}
const Symbol* Difference::after(const std::string& name) const { return find_symbol(tree_, name); }

std::string Difference::renamed(std::string text) const {
  for (const auto& [name, old_name] : old_names_)
    text = replace_all(text, mention_of(old_name), mention_of(name));
  return text;
}

std::string Difference::content_of(const Symbol& symbol, bool is_of_base) const {
  const Names& other_fields = (is_of_base ? tree_ : base_).fields;
  std::string text = symbol.head;
  for (const Statement& statement : symbol.statements) {
    const bool is_for_new_field =
        statement.clears_local_field &&
        (is_of_base ? base_ : tree_).fields.contains(statement.field_written) &&
        !other_fields.contains(statement.field_written);
    if (!is_for_new_field) text.append("\n").append(statement.exact);
  }
  return is_of_base ? renamed(std::move(text)) : text;
}

// Other files know a function by its name, so only a static one can change it freely.
bool Difference::find_rename() {
  std::map<std::string, std::string> gone;  // by content
  for (const auto& [name, symbol] : base_.by_name) {
    if (symbol.is_static && after(name) == nullptr && renamed(mention_of(name)) == mention_of(name))
      gone.emplace(content_of(symbol, true), name);
  }
  const std::size_t known = old_names_.size();
  for (const auto& [name, symbol] : tree_.by_name) {
    if (before(name) != nullptr) continue;
    if (const auto same = gone.extract(content_of(symbol, false))) old_names_[name] = same.mapped();
  }
  return old_names_.size() != known;
}

void Difference::add_edits(const std::string& function, std::string Statement::* text,
                           Edits& edits) const {
  struct Listing {
    std::vector<Edit> edits;
    std::string lines;
  };
  const auto list = [&](const Symbol* symbol) {
    Listing listing;
    if (symbol == nullptr) return listing;
    for (const Statement& statement : symbol->statements) {
      if ((statement.*text).empty()) continue;
      listing.edits.push_back({function, symbol, &statement});
      listing.lines.append(statement.*text) += '\n';
    }
    return listing;
  };
  const Listing old = list(before(function)), now = list(after(function));
  for (const tree::Hunk& hunk : tree::hunks_between(renamed(old.lines), now.lines)) {
    for (std::size_t index = 0; index < hunk.count; ++index)
      edits.added.push_back(now.edits.at(hunk.first + index));
    for (std::size_t index = 0; index < hunk.before.size(); ++index)
      edits.removed.emplace_back(old.edits.at(hunk.first_before + index)).is_replaced =
          hunk.count == hunk.before.size();
  }
}

Difference::Edits Difference::edits_in(const Names& functions) const {
  Edits edits;
  for (const std::string& function : functions) {
    const std::size_t known = edits.added.size() + edits.removed.size();
    add_edits(function, &Statement::text, edits);
    // The same statements may still be joined in another way.
    if (edits.added.size() + edits.removed.size() == known)
      add_edits(function, &Statement::exact, edits);
  }
  std::multimap<std::string, Edit> removed;
  for (Edit& edit : std::exchange(edits.removed, {}))
    removed.emplace(renamed(edit.statement->text), std::move(edit));
  std::erase_if(edits.added, [&](const Edit& edit) {
    const auto [first, last] = removed.equal_range(edit.statement->text);
    const auto moved = std::find_if(
        first, last, [&](const auto& each) { return each.second.function != edit.function; });
    if (moved == last) return false;
    removed.erase(moved);
    return true;
  });
  for (auto& [text, edit] : removed) edits.removed.push_back(std::move(edit));
  return edits;
}

}  // namespace jitcheck::change
