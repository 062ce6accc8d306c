#include "kernel/source/hunks.hpp"

#include "support/format.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace jitcheck::tree {

std::string Hunk::place() const {
  return count > 1 ? std::format("{}:{}-{}", path, first + 1, first + count)
                   : std::format("{}:{}", path, first + 1);
}

Sources Hunk::undone_in(Sources tree) const {
  const std::string text = tree.read(path).value_or("");
  auto lines = split_lines(text);
  const auto start = lines.begin() + static_cast<std::ptrdiff_t>(first);
  lines.insert(lines.erase(start, start + static_cast<std::ptrdiff_t>(count)), before.begin(),
               before.end());
  tree.change(path, std::format("{}\n", join(lines, "\n")));
  return tree;
}

std::vector<Hunk> hunks_in(const std::string& path, const Sources& base, const Sources& tree) {
  const auto before = base.read(path), after = tree.read(path);
  return before && after ? hunks_between(*before, *after, path) : std::vector<Hunk>{};
}

std::vector<Hunk> hunks_between(std::string_view before, std::string_view after,
                                const std::string& path) {
  if (before == after) return {};
  const TemporaryDirectory work;
  write_file(work.path() / "before", before);
  write_file(work.path() / "after", after);
  const CommandResult result = run_sandboxed({{"diff", "--text", "before", "after"}, work.path()});
  if (result.exit_code != 1) throw SystemError("diff failed on {}: {}", path, result.errors);
  std::vector<Hunk> hunks;
  for (const std::string_view line : split_lines(result.output)) {
    if (line.starts_with('<')) {
      hunks.back().before.emplace_back(line.substr(std::min<std::size_t>(2, line.size())));
    } else if (line.starts_with('>')) {
      ++hunks.back().count;
    } else if (const std::size_t verb = line.find_first_not_of("0123456789,");
               verb != 0 && verb != std::string_view::npos) {
      // Such as "5,7c6,9". After "d", and before "a", stands the line before the gap.
      const auto number = parse_number(split(line.substr(verb + 1), ',')[0]).value_or(0);
      const auto old_number = parse_number(split(line.substr(0, verb), ',')[0]).value_or(0);
      hunks.push_back({.path = path,
                       .first = line[verb] == 'd' ? number : number - 1,
                       .first_before = line[verb] == 'a' ? old_number : old_number - 1});
    }
  }
  return hunks;
}

}  // namespace jitcheck::tree
