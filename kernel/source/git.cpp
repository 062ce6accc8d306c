#include "kernel/source/git.hpp"

#include <set>

#include "kernel/source/locate.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::tree {
namespace {

CommandResult git(const fs::path& root, std::vector<std::string> arguments,
                  std::string input = "") {
  require_program("git", "git");
  arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
  Command command{std::move(arguments), root, std::move(input)};
  // These decide whether git accepts a repository that another user owns.
  command.inherited_prefixes = {"GIT_CONFIG_", "XDG_CONFIG_HOME=", "SUDO_UID="};
  return run_command(command);
}

[[noreturn]] void throw_git_error(const fs::path& root, const CommandResult& result) {
  throw InputError("{}: git cannot read this tree's history: {}", root.string(),
                   trim(result.errors));
}

// For a query that exits with 1 if there is no result. Any other failure is an error.
std::optional<std::string> query_git(const fs::path& root, std::vector<std::string> arguments) {
  const CommandResult result = git(root, std::move(arguments));
  if (!result.ok && result.exit_code != 1) throw_git_error(root, result);
  return result.ok ? std::optional(std::string(trim(result.output))) : std::nullopt;
}

std::string git_output(const fs::path& root, std::vector<std::string> arguments,
                       std::string input = "") {
  auto result = git(root, std::move(arguments), std::move(input));
  if (!result.ok) throw_git_error(root, result);
  return std::move(result.output);
}

std::set<std::string> uncommitted_paths(const fs::path& root) {
  const std::string status =
      git_output(root, {"status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"});
  std::set<std::string> paths;
  for (const std::string_view entry : split(status, '\0')) paths.emplace(entry.substr(3));
  return paths;
}

std::vector<Commit> list_commits(const fs::path& root, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"rev-list", "--pretty=oneline"});
  arguments.emplace_back("--");
  const std::string log = git_output(root, std::move(arguments));
  std::vector<Commit> commits;
  for (const std::string_view line : split_lines(log)) {
    const std::size_t space = std::min(line.find(' '), line.size());
    commits.push_back({std::string(line.substr(0, space)), std::string(trim(line.substr(space)))});
  }
  return commits;
}

}  // namespace

std::optional<std::string> commit_named(const fs::path& root, const std::string& revision) {
  if (!fs::exists(root / ".git")) return std::nullopt;
  return query_git(
      root, {"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"});
}

std::optional<std::string> find_upstream_merge_base(const fs::path& root) {
  if (!commit_named(root, "HEAD")) return std::nullopt;
  const auto branch = query_git(root, {"symbolic-ref", "--quiet", "HEAD"});
  if (!branch) return std::nullopt;
  const std::string upstream(
      trim(git_output(root, {"for-each-ref", "--format=%(upstream)", *branch})));
  if (upstream.empty() || !commit_named(root, upstream)) return std::nullopt;
  if (auto base = query_git(root, {"merge-base", "HEAD", upstream})) return base;
  throw InputError("{}: HEAD has no merge base with its upstream {}; give --base", root.string(),
                   upstream);
}

std::vector<fs::path> find_repository_paths(const fs::path& root) {
  constexpr std::string_view kAlternate = "alternate: ";
  if (!commit_named(root, "HEAD")) return {};
  std::vector<fs::path> paths{root / ".git",
                              root / trim(git_output(root, {"rev-parse", "--git-common-dir"}))};
  const std::string statistics = git_output(root, {"count-objects", "--verbose"});
  for (const std::string_view line : split_lines(statistics)) {
    if (line.starts_with(kAlternate)) paths.emplace_back(line.substr(kAlternate.size()));
  }
  return paths;
}

bool has_uncommitted_changes(const fs::path& root) {
  return commit_named(root, "HEAD") && !uncommitted_paths(root).empty();
}

std::optional<Sources> sources_at_revision(const fs::path& root, const std::string& revision) {
  const auto commit = commit_named(root, revision);
  if (!commit) return std::nullopt;
  std::set<std::string> paths = uncommitted_paths(root);
  const std::string committed =
      git_output(root, {"diff-tree", "-r", "-z", "--name-only", *commit, "HEAD"});
  for (const std::string_view path : split(committed, '\0')) paths.emplace(path);
  Sources sources(root);
  std::erase_if(paths, [&](const std::string& path) {
    if (!is_build_input(path)) sources.note_unread_change(path);
    return !is_build_input(path);
  });

  std::string requests;
  for (const std::string& path : paths) requests += std::format("{}:{}\n", *commit, path);
  const std::string answers = git_output(root, {"cat-file", "--batch=%(objectsize)"}, requests);
  std::string_view rest = answers;
  for (const std::string& path : paths) {
    const std::size_t header_end = rest.find('\n');
    const auto size = parse_number(rest.substr(0, header_end));  // none: "NAME missing"
    rest.remove_prefix(header_end + 1);
    sources.change(path, size ? std::optional(std::string(rest.substr(0, *size))) : std::nullopt);
    if (size) rest.remove_prefix(*size + 1);
  }
  return sources;
}

std::string cite(const Commit& commit) {
  return std::format("{:.12} (\"{}\")", commit.hash, commit.subject);
}

Commit read_commit(const fs::path& root, const std::string& hash) {
  return list_commits(root, {"--max-count=1", hash}).at(0);
}

std::vector<std::string> parents_of(const fs::path& root, const std::string& hash) {
  const std::string hashes = git_output(root, {"rev-parse", hash + "^@"});
  const auto lines = split_lines(hashes);
  return {lines.begin(), lines.end()};
}

std::optional<std::string> commit_to_bisect_at(const fs::path& root, const std::string& bad,
                                               const std::vector<std::string>& good,
                                               const std::set<std::string>& files) {
  // Plain --bisect would also heed a bisection that the user has under way.
  std::vector<std::string> arguments{"rev-list", "--bisect-vars", bad, "--not"};
  arguments.append_range(good);
  arguments.emplace_back("--");
  arguments.append_range(files);
  // The output starts with bisect_rev='HASH'.
  const std::string output = query_git(root, std::move(arguments)).value_or("");
  const auto parts = split(output, '\'');
  return parts.size() > 1 ? std::optional(std::string(parts[1])) : std::nullopt;
}

std::vector<Commit> commits_after(const fs::path& root, const std::string& base) {
  return list_commits(root, {"--reverse", "--first-parent", "--end-of-options", base + "..HEAD"});
}

}  // namespace jitcheck::tree
