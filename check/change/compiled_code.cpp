#include "check/change/compiled_code.hpp"

#include <algorithm>

#include "check/change/contracts.hpp"
#include "check/change/difference.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// The places that show that a block was run. All code of one macro has one place, so where a block
// has none to itself, the whole macro counts as one.
Names telling_places(const Symbol& symbol, std::size_t block) {
  Names own = symbol.blocks[block];
  for (std::size_t other = 0; other < symbol.blocks.size(); ++other) {
    if (other != block)
      std::erase_if(own,
                    [&](const std::string& place) { return symbol.blocks[other].contains(place); });
  }
  return own.empty() ? symbol.blocks[block] : own;
}

void need_block(ChangedLine& line, const Symbol& symbol, std::size_t block) {
  if (!symbol.blocks[block].empty()) line.needs.insert(telling_places(symbol, block));
}

ChangedLine& add_line(ChangedLines& lines, const Difference::Edit& edit) {
  ChangedLine& line = lines[{edit.symbol->file, edit.statement->line}];
  line.site = {edit.symbol->file, edit.statement->line, edit.function};
  need_block(line, *edit.symbol, edit.statement->block);
  return line;
}

// From the start of that line to the next semicolon or brace.
std::string statement_at(const tree::Sources& sources, const std::string& file, unsigned line) {
  const std::string content = sources.read(file).value_or("");
  const auto lines = split_lines(content);
  if (line - 1 >= lines.size()) return "";
  const std::string_view rest(lines[line - 1].begin(), std::string_view(content).end());
  return std::string(trim(rest.substr(0, rest.find_first_of(";{"))));
}

// Macros compare much that never varies, and all their code has one place. So a comparison counts
// only if the line itself writes one. That of a WARN or a BUG should never be true.
bool writes_comparison(const tree::Sources& sources, const Difference::Edit& edit) {
  std::string text = statement_at(sources, edit.symbol->file, edit.statement->line);
  for (const char* other : {"->", "<<", ">>"}) text = replace_all(text, other, "");
  const bool has_operator =
      text.contains("==") || text.contains("!=") || text.find_first_of("<>?") != std::string::npos;
  return has_operator && !text.contains("WARN") && !text.contains("BUG") &&
         host::is_jit_source(edit.symbol->file);
}

// A changed condition must also lead each of its ways. Where a way joins others, its block shows
// nothing, so the branch itself must be taken. One of the changed branches to that block will do,
// since most conditions have a term that only guards against what cannot happen.
void add_changed_lines(const std::vector<Difference::Edit>& edits, const tree::Sources& sources,
                       ChangedLines& lines) {
  std::map<std::pair<const Symbol*, std::size_t>, Names> edges_into;
  for (const Difference::Edit& edit : edits) {
    for (const auto& [block, edge] : edit.statement->ways)
      edges_into[{edit.symbol, block}].insert(edge);
  }
  for (const Difference::Edit& edit : edits) {
    ChangedLine& line = add_line(lines, edit);
    for (const auto& [number, column] : edit.statement->comparisons) {
      if (!writes_comparison(sources, edit)) break;
      for (const char* truth : {"true", "false"})
        line.needs.insert({host::place_of(edit.symbol->file, number, column, truth)});
    }
    for (const auto& [block, edge] : edit.statement->ways) {
      const Names& places = edit.symbol->blocks[block];
      const bool stays_in_macro =
          places.size() == 1 &&
          edit.symbol->blocks[edit.statement->block].contains(*places.begin());
      if (edge.empty() || stays_in_macro) {
        need_block(line, *edit.symbol, block);
      } else {
        line.needs.insert(edges_into.at({edit.symbol, block}));
      }
    }
  }
}

std::size_t count_in(const JitCode& code, const Difference::Edit& edit, const std::string& text) {
  const std::string content = code.sources.read(edit.symbol->file).value_or("");
  return (content.size() - replace_all(content, text, "").size()) / text.size();
}

// A line that uses a const variable has that variable's value in its IR, and so seems to change
// with it. Only the line that sets the variable has changed, or the table that it comes from.
void drop_uses_of_constants(Difference::Edits& edits, const JitCode& base, const JitCode& tree,
                            const Names& changed_symbols) {
  std::map<std::string, Names> constants;  // by function
  for (const auto* list : {&edits.added, &edits.removed}) {
    for (const Difference::Edit& edit : *list) {
      if (!edit.statement->constant_local.empty())
        constants[edit.function].insert(edit.statement->constant_local);
    }
  }
  for (const auto& [name, symbol] : tree.kernel.by_name) {
    for (const Statement& statement : symbol.statements) {
      const bool reads_changed_table = std::ranges::any_of(
          statement.references,
          [&](const std::string& each) { return changed_symbols.contains(each); });
      if (!statement.constant_local.empty() && reads_changed_table)
        constants[name].insert(statement.constant_local);
    }
  }
  const auto drop_from = [&](std::vector<Difference::Edit>& list, const JitCode& own,
                             const JitCode& other) {
    std::erase_if(list, [&](const Difference::Edit& edit) {
      if (!constants.contains(edit.function) || !edit.statement->constant_local.empty())
        return false;
      const std::string text = statement_at(own.sources, edit.symbol->file, edit.statement->line);
      const Names& locals = constants.at(edit.function);
      // LLVM tells variables of one name apart by a number.
      const auto is_constant = [&](std::string_view name) {
        const auto next = locals.lower_bound(std::string(name));
        return next != locals.end() && next->starts_with(name) &&
               next->find_first_not_of("0123456789", name.size()) == std::string::npos;
      };
      return std::ranges::any_of(identifiers_in(text), is_constant) &&
             count_in(own, edit, text) == count_in(other, edit, text);
    });
  };
  drop_from(edits.added, tree, base);
  drop_from(edits.removed, base, tree);
}

// A table is exercised by any code that uses it.
void add_variable(const std::string& name, const Symbol& variable, const JitCode& tree,
                  Change& change) {
  Names places;
  for (const auto& [user, symbol] : tree.kernel.by_name) {
    if (!tree.hosted.contains(user)) continue;
    for (const Statement& statement : symbol.statements) {
      if (statement.references.contains(name))
        places.merge(telling_places(symbol, statement.block));
    }
  }
  ChangedLine& line = change.lines[{variable.file, variable.line}];
  line.site = {variable.file, variable.line, name};
  line.needs.insert(std::move(places));
}

}  // namespace

HostedEdits compare_code(const JitCode& base, const JitCode& tree, const Names& files,
                         Change& change) {
  const Difference difference(base.kernel, tree.kernel);
  Names functions;
  HostedEdits hosted;
  for (const std::string& name : difference.symbols()) {
    const Symbol* before = difference.before(name);
    const Symbol* after = difference.after(name);
    const Symbol& symbol = after != nullptr ? *after : *before;
    // The compiler leaves out an inline function until something calls it.
    const bool is_only_used_differently =
        (before == nullptr || after == nullptr) && symbol.is_static &&
        (!files.contains(symbol.file) || symbol.file.starts_with("include/"));
    if (is_only_used_differently) continue;
    if (!tree.bearing.contains(name) && !base.bearing.contains(name)) {
      change.unrelated.insert(name);
    } else if (!(after != nullptr ? tree : base).hosted.contains(name)) {
      change.add_gap(
          tree.analysis.contains(name) || base.analysis.contains(name) ? Gap::analysis_changed
                                                                       : Gap::code_not_hosted,
          name, (before != nullptr && is_own_file(before->file) ? *before : symbol).file);
    } else if (symbol.is_function) {
      functions.insert(name);
    } else if (after != nullptr) {
      add_variable(name, symbol, tree, change);
      hosted.insert(symbol.head);
    }
  }
  Difference::Edits edits = difference.edits_in(functions);
  for (const auto& [list, sign] : {std::pair{&edits.added, "+"}, {&edits.removed, "-"}}) {
    for (const Difference::Edit& edit : *list) {
      if (!tree.verifier_files.contains(edit.symbol->file))
        hosted.insert(sign + edit.statement->text);
    }
  }
  drop_uses_of_constants(edits, base, tree, difference.symbols());
  add_changed_lines(edits.added, tree.sources, change.lines);
  for (const Difference::Edit& edit : edits.removed) {
    if (!edit.is_replaced) add_line(change.deleted, edit);
  }
  compare_contracts(base, tree, edits, change);
  return hosted;
}

}  // namespace jitcheck::change
