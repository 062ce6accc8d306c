#include "kernel/source/patch.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "kernel/source/thread.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::tree {
namespace {

// Every path that the patch may touch, and perhaps some that it does not.
std::set<std::string> paths_in(std::string_view patch) {
  std::set<std::string> paths;
  const auto add = [&](std::string_view name) {
    const std::size_t slash = name.find('/');
    if (slash == std::string_view::npos || name == "/dev/null") return;
    const fs::path path = fs::path(name.substr(slash + 1)).lexically_normal();
    if (is_source_path(path)) paths.insert(path);
  };
  for (const auto& [number, line] : filled_lines(patch)) {
    if (!line.starts_with("--- ") && !line.starts_with("+++ ") && !line.starts_with("diff "))
      continue;
    std::ranges::for_each(split_words(line), add);
    add(line.substr(0, line.find('\t')));
  }
  return paths;
}

// Runs patch(1) with `options` on a copy of the files that `diff` names, in `directory`.
CommandResult run_patch(const Sources& sources, const std::string& diff, const fs::path& directory,
                        std::vector<std::string> options) {
  for (const std::string& path : paths_in(diff)) {
    if (const auto content = sources.read(path)) write_file(directory / path, *content);
  }
  options.insert(options.begin(), {"patch", "-p1", "--batch", "--forward", "--ignore-whitespace",
                                   "--no-backup-if-mismatch", "--reject-file=-"});
  return run_sandboxed({std::move(options), directory, diff});
}

bool is_applied(const Sources& sources, const std::string& diff) {
  return run_patch(sources, diff, TemporaryDirectory().path(), {"--reverse", "--fuzz=0"}).ok;
}

// A symbolic link that the patch has created is replaced by the content of its target. Following
// the link itself could read any file of the user's.
std::optional<std::string> read_patched_file(const Sources& sources, const fs::path& copy,
                                             const std::string& path, const fs::path& patch_file) {
  const fs::path target = fs::weakly_canonical(copy / path);
  if (!fs::is_symlink(copy / path) && target == copy / path) return Sources(copy).read(path);
  const fs::path linked =
      fs::is_symlink(copy / path)
          ? (fs::path(path).parent_path() / fs::read_symlink(copy / path)).lexically_normal()
          : fs::path();
  if (!is_source_path(linked)) {
    throw InputError("{}: the patch makes {} a symbolic link that leads out of the tree",
                     patch_file.string(), path);
  }
  const bool is_patched_too = fs::weakly_canonical(copy / linked) == copy / linked &&
                              fs::is_regular_file(fs::symlink_status(copy / linked));
  return is_patched_too ? Sources(copy).read(linked) : sources.read(linked);
}

// Returns whether patch(1) had to ignore context lines.
bool apply_diff(Sources& sources, const std::string& diff, const fs::path& file) {
  const TemporaryDirectory copy;
  const auto result = run_patch(sources, diff, copy.path(), {});
  if (!result.ok) {
    throw InputError("{}: the patch does not apply to {}:\n{}", file.string(),
                     sources.root().string(), last_lines(result.output + result.errors, 20));
  }
  for (const std::string& path : paths_in(diff)) {
    auto patched = read_patched_file(sources, copy.path(), path, file);
    if (patched != sources.read(path)) sources.change(path, std::move(patched));
  }
  return result.output.contains("with fuzz");
}

}  // namespace

void apply_patch(Sources& sources, const fs::path& file) {
  apply_series(sources, file, [](const AppliedPatch&) {});
}

void apply_series(Sources& sources, const fs::path& file,
                  const std::function<void(const AppliedPatch&)>& after_each) {
  require_program("patch", "patch");
  std::map<std::string, Mail> latest_by_title;
  // One at a time: patch would rename a file as it was before the earlier mails.
  for (const auto& [mail, title] : latest_series(read_mailbox(file), file)) {
    if (paths_in(mail.diff).empty())
      throw InputError("{}: there is no -p1 diff in {}", file.string(),
                       mail.subject.empty() ? "this file" : "'" + mail.subject + "'");
    // A repeated title is a resend, unless a mail in between has reverted the first.
    const auto earlier = title ? latest_by_title.find(*title) : latest_by_title.end();
    if (earlier != latest_by_title.end() && is_applied(sources, earlier->second.diff)) {
      if (earlier->second.diff == mail.diff) continue;
      throw InputError("{}: '{}' and '{}' differ, but claim the same place in the series",
                       file.string(), earlier->second.subject, mail.subject);
    }
    if (title) latest_by_title[*title] = mail;
    const bool needs_fuzz = apply_diff(sources, mail.diff, file);
    after_each({mail.subject.empty() ? file.filename().string() : mail.subject, needs_fuzz});
  }
}

}  // namespace jitcheck::tree
