#include "kernel/source/sources.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "kernel/source/locate.hpp"
#include "support/digest.hpp"
#include "support/error.hpp"

namespace jitcheck::tree {
namespace {

// Where an in-place build leaves files that make would find through VPATH, or trip over.
constexpr std::array<std::string_view, 10> kBuiltInDirectories{"arch",
                                                               "arch/arm64",
                                                               "arch/arm64/include",
                                                               "arch/arm64/kernel",
                                                               "arch/arm64/lib",
                                                               "arch/arm64/net",
                                                               "include",
                                                               "kernel",
                                                               "kernel/bpf",
                                                               "scripts"};
// Without .git, kbuild's scripts cannot make git refresh the user's index.
constexpr std::array<std::string_view, 5> kLeftOut{
    ".config", ".git", "include/config", "include/generated", "arch/arm64/include/generated"};

std::set<std::string> names_in(const fs::path& directory) {
  std::set<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(directory, absent))
    names.insert(entry.path().filename());
  return names;
}

// A symbolic link grants access only to another kernel tree, as in a copy made with `cp -s`.
// Otherwise a link that a patch has committed could expose any file.
void add_tree_paths(const fs::path& root, SandboxPolicy& policy) {
  if (std::ranges::contains(policy.listable, root)) return;
  policy.listable.push_back(root);
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(root, absent)) {
    if (entry.path().filename() == ".git") continue;
    if (!entry.is_symlink()) {
      policy.readable.push_back(entry);
    } else if (const fs::path other = fs::canonical(entry, absent).parent_path();
               !absent && is_kernel_tree(other)) {
      add_tree_paths(other, policy);
    }
  }
}

}  // namespace

bool is_source_path(const fs::path& path) {
  return path.has_filename() && path.is_relative() &&
         std::ranges::none_of(path,
                              [](const fs::path& part) { return part == ".." || part == ".git"; });
}

void Sources::grant_read_access(SandboxPolicy& policy) const { add_tree_paths(root_, policy); }

std::string Sources::compute_changes_digest() const {
  std::string summary;
  for (const auto& [path, content] : changes_)
    summary += std::format("{} {}\n", digest(path), content ? digest(*content) : "removed");
  return digest(summary);
}

std::optional<std::string> Sources::read(const std::string& path) const {
  const auto changed = changes_.find(path);
  if (changed != changes_.end()) return changed->second;
  if (fs::is_directory(root_ / path)) return std::nullopt;
  return read_file_if_present(root_ / path);
}

std::vector<std::string> Sources::files_in(const std::string& directory) const {
  std::set<std::string> paths;
  for (const std::string& name : names_in(root_ / directory)) {
    if (fs::is_regular_file(root_ / directory / name)) paths.insert(fs::path(directory) / name);
  }
  for (const auto& [path, content] : changes_) {
    if (!content) paths.erase(path);
    if (content && fs::path(path).parent_path() == directory) paths.insert(path);
  }
  return {paths.begin(), paths.end()};
}

void Sources::change(const std::string& path, std::optional<std::string> content) {
  changes_[path] = std::move(content);
}

std::set<std::string> Sources::touched_paths() const {
  std::set<std::string> paths = unread_changes_;
  for (const auto& [path, content] : changes_) paths.insert(path);
  return paths;
}

void Sources::make_view(const fs::path& view, ViewFor purpose) const {
  fs::path origin = root_;
  // A short link needs no block of the disk, and some disks take seconds to free a thousand.
  if (purpose == ViewFor::compiler) {
    origin = view.parent_path() / "t";
    fs::create_symlink(root_, origin);
  }
  fill_view(view, origin, "", purpose);
  // Every directory above a change is the view's own, so this writes through no link.
  for (const auto& [path, content] : changes_) {
    if (content) write_file(view / path, *content, Durability::cached, fs::perms::owner_all);
  }
}

bool Sources::needs_own_directory(const std::string& directory, ViewFor purpose) const {
  const auto change = changes_.lower_bound(directory + "/");
  if (change != changes_.end() && change->first.starts_with(directory + "/")) return true;
  if (std::ranges::contains(kBuiltInDirectories, directory)) return true;
  return purpose == ViewFor::kbuild && directory.starts_with("scripts/") &&
         fs::is_directory(fs::symlink_status(root_ / directory));
}

void Sources::fill_view(const fs::path& view, const fs::path& origin, const std::string& directory,
                        ViewFor purpose) const {
  make_directory(view / directory);
  const auto names = names_in(root_ / directory);
  for (const std::string& name : names) {
    const std::string path = fs::path(directory) / name;
    const bool was_built = name.ends_with(".cmd") || names.contains("." + name + ".cmd");
    if (was_built || changes_.contains(path) || std::ranges::contains(kLeftOut, path)) continue;
    if (needs_own_directory(path, purpose)) {
      fill_view(view, origin, path, purpose);
    } else {
      fs::create_symlink(origin / path, view / path);
    }
  }
}

}  // namespace jitcheck::tree
