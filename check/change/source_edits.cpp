#include "check/change/source_edits.hpp"

#include <algorithm>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// Each line keeps its number.
std::string without_comments(std::string_view text) {
  std::string code;
  for (bool is_quoted = false; !text.empty();) {
    std::size_t length = text[0] == '\\' ? 2 : 1;
    if (!is_quoted && (text.starts_with("/*") || text.starts_with("//"))) {
      length = text[1] == '*' ? std::min(text.find("*/", 2), text.size()) + 2 : text.find('\n');
      code.append(std::ranges::count(text.substr(0, length), '\n'), '\n');
    } else {
      is_quoted = text[0] != '\n' && is_quoted != (text[0] == '"');
      code += text.substr(0, length);
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return code;
}

// Such as "ifdef". Empty for a line that is no directive.
std::string_view directive_of(std::string_view line) {
  const auto names = identifiers_in(line);
  return trim(line).starts_with('#') && !names.empty() ? names[0] : "";
}

// Empty unless the line starts the definition of a function or a macro.
std::string name_started_by(std::string_view line) {
  const auto names = identifiers_in(line.substr(0, line.find('(')));
  if (directive_of(line) == "define") return std::string(names.size() > 1 ? names[1] : "");
  return std::string(!names.empty() && is_word_letter(line[0]) && line.contains("(") &&
                             !line.ends_with(';')
                         ? names.back()
                         : "");
}

bool is_in_macro(Lines lines, std::size_t index) {
  return index != 0 && lines[index - 1].ends_with('\\');
}

// Whether the line ends a statement of a function that does something.
bool ends_statement(Lines lines, std::size_t index) {
  const std::string_view line = lines[index], code = trim(line);
  return code.ends_with(';') && !code.starts_with('}') && !is_word_letter(line[0]) &&
         !is_in_macro(lines, index) && directive_of(line).empty();
}

bool needs_code(std::string_view statement) {
  const auto names = identifiers_in(statement);
  const auto starts_with_any = [&](std::initializer_list<std::string_view> words) {
    return !names.empty() && std::ranges::contains(words, names[0]);
  };
  if (starts_with_any({"static", "static_assert", "extern", "typedef"})) return false;
  // This only tells the compiler that a variable is left unused on purpose.
  if (names.size() == 2 &&
      replace_all(std::string(trim(statement)), " ", "") == std::format("(void){};", names[1]))
    return false;
  return starts_with_any({"return", "goto", "break", "continue"}) ||
         statement.find_first_of("(=") != std::string_view::npos || statement.contains("++") ||
         statement.contains("--");
}

void add_if_uncompiled(const SourceEdit& edit, Lines lines, std::size_t index,
                       const Names& compiled, Change& change) {
  const auto goes_on = [&](std::size_t at) {
    const std::string_view code = trim(lines[at]);
    return !code.empty() && !std::string_view(";{}:").contains(code.substr(code.size() - 1)) &&
           directive_of(code).empty();
  };
  std::size_t first = index, last = index;
  while (first != 0 && goes_on(first - 1)) --first;
  while (last + 1 < lines.size() && goes_on(last)) ++last;
  if (!ends_statement(lines, last) || is_word_letter(lines[first][0]) ||
      is_in_macro(lines, first) || !needs_code({lines[first].begin(), lines[last].end()}))
    return;
  for (std::size_t at = first; at <= last; ++at) {
    if (compiled.contains(std::format("{}:{}", edit.path, at + 1))) return;
  }
  const Names functions = names_defined_by({.first = index}, lines);
  if (functions.empty()) return;
  const auto number = static_cast<unsigned>(first + 1);
  change.lines[{edit.path, number}] = {{edit.path, number, *functions.begin()}, {Names{}}};
}

// Its own functions, and the functions and macros that it or the encoders use.
Names names_that_matter(const tree::Sources& tree, const JitCode& jit) {
  Names names = jit.bearing;
  for (const std::string& path : host::jit_files(tree)) {
    if (path.starts_with("kernel/") || (!is_own_file(path) && path.ends_with(".h"))) continue;
    const std::string text = without_comments(tree.read(path).value_or(""));
    for (const std::string_view name : identifiers_in(text)) {
      if (is_own_file(path) || name == upper_case(name)) names.emplace(name);
    }
  }
  return names;
}

}  // namespace

std::string text_of(const tree::Hunk& hunk, Lines lines) {
  return std::format("{}\n{}", join(hunk.before, "\n"),
                     join(lines.subspan(hunk.first, hunk.count), "\n"));
}

Names options_named_in(std::string_view text) {
  constexpr std::string_view kPrefix = "CONFIG_";
  Names names;
  for (const std::string_view name : identifiers_in(text)) {
    if (name.starts_with(kPrefix)) names.emplace(name.substr(kPrefix.size()));
  }
  return names;
}

Names names_defined_by(const tree::Hunk& hunk, Lines lines) {
  Names names;
  for (const std::string& line : hunk.before) names.insert(name_started_by(line));
  for (const std::string_view line : lines.subspan(hunk.first, hunk.count))
    names.insert(name_started_by(line));
  for (std::size_t at = hunk.first; at-- > 0;) {
    if (lines[at].starts_with('}')) break;
    const bool is_finished_macro =
        directive_of(lines[at]) == "define" && !is_in_macro(lines, hunk.first);
    const std::string name = is_finished_macro ? "" : name_started_by(lines[at]);
    names.insert(name);
    if (!name.empty()) break;
  }
  names.erase("");
  return names;
}

std::vector<Condition> conditions_around(Lines lines, std::size_t index) {
  std::vector<std::vector<Condition>> open;  // for each #if, its branches so far
  for (const std::string_view line : lines.first(std::min(index, lines.size()))) {
    const std::string_view directive = directive_of(line);
    if (directive.starts_with("if")) open.emplace_back();
    if (open.empty()) continue;
    if (directive.starts_with("el")) open.back().back().is_negated = !open.back().back().is_negated;
    if (directive.starts_with("if") || directive.starts_with("elif"))
      open.back().push_back({line, directive == "ifndef" || line.contains("!")});
    if (directive == "endif") open.pop_back();
  }
  std::vector<Condition> conditions;
  for (const auto& branches : open) {
    std::ranges::copy_if(branches, std::back_inserter(conditions),
                         [](const Condition& each) { return each.text.contains("CONFIG_"); });
  }
  return conditions;
}

std::vector<SourceEdit> source_edits(const tree::Sources& base, const tree::Sources& tree,
                                     const JitCode& jit, const Names& files) {
  const Names matter = names_that_matter(tree, jit);
  std::vector<SourceEdit> edits;
  for (const std::string& path : files) {
    const bool is_own =
        is_own_file(path) && (path.ends_with(".c") || path.ends_with(".h") || path.ends_with(".S"));
    if (!is_own && !jit.inputs.contains(path)) continue;
    SourceEdit edit{path, without_comments(tree.read(path).value_or(""))};
    edit.hunks =
        tree::hunks_between(without_comments(base.read(path).value_or("")), edit.text, path);
    const auto lines = split_lines(edit.text);
    std::erase_if(edit.hunks, [&](const tree::Hunk& hunk) {
      return !is_own &&
             std::ranges::none_of(names_defined_by(hunk, lines),
                                  [&](const std::string& name) { return matter.contains(name); });
    });
    if (!edit.hunks.empty()) edits.insert(is_own ? edits.begin() : edits.end(), std::move(edit));
  }
  return edits;
}

void add_uncompiled_lines(const std::vector<SourceEdit>& edits, const Names& compiled,
                          Change& change) {
  for (const SourceEdit& edit : edits) {
    // A header has a function for each configuration, and most are never called.
    if (!edit.path.ends_with(".c")) continue;
    const auto lines = split_lines(edit.text);
    for (const tree::Hunk& hunk : edit.hunks) {
      for (std::size_t index = hunk.first; index < hunk.first + hunk.count; ++index) {
        if (!trim(lines[index]).empty()) add_if_uncompiled(edit, lines, index, compiled, change);
      }
    }
  }
}

}  // namespace jitcheck::change
