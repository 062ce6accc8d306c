#include "kernel/source/changed_files.hpp"

#include <algorithm>
#include <array>

namespace jitcheck::tree {
namespace {

constexpr std::array<std::string_view, 3> kDirectoriesOfABuild{
    "include/config", "include/generated", "arch/arm64/include/generated"};

// Adds the files below `directory` that are not the very same file in both roots.
void add_candidates(const std::array<fs::path, 2>& roots, const fs::path& directory,
                    std::set<std::string>& paths) {
  std::error_code absent;
  std::set<std::string> names;
  for (const fs::path& root : roots) {
    for (const auto& entry : fs::directory_iterator(root / directory, absent))
      names.insert(entry.path().filename());
  }
  for (const std::string& name : names) {
    const fs::path path = directory / name;
    if (name.starts_with('.') || names.contains("." + name + ".cmd") ||
        std::ranges::contains(kDirectoriesOfABuild, path.string()) ||
        fs::equivalent(roots[0] / path, roots[1] / path, absent))
      continue;
    const auto in_both = [&](auto test) { return std::ranges::all_of(roots, test); };
    if (in_both([&](const fs::path& root) { return !fs::is_directory(root / path, absent); })) {
      paths.insert(path);
    } else if (!in_both([&](const fs::path& root) {
                 return fs::is_symlink(root / path, absent) &&
                        fs::read_symlink(root / path).is_relative();
               })) {
      // A relative link leads to a directory that has its own turn, or round in a circle.
      add_candidates(roots, path, paths);
    }
  }
}

// A large file can only be a result of a build, such as vmlinux.
bool is_too_large(const Sources& sources, const std::string& path) {
  std::error_code absent;
  const auto size = fs::file_size(sources.root() / path, absent);
  return !absent && size > kMaxFileBytes;
}

}  // namespace

std::set<std::string> changed_files(const Sources& base, const Sources& tree) {
  std::set<std::string> paths = base.touched_paths();
  paths.merge(tree.touched_paths());
  if (base.root() != tree.root()) add_candidates({base.root(), tree.root()}, "", paths);
  std::erase_if(paths, [&](const std::string& path) {
    if (base.has_unread_change(path) != tree.has_unread_change(path)) return false;
    return is_too_large(base, path) || is_too_large(tree, path) ||
           base.read(path) == tree.read(path);
  });
  return paths;
}

}  // namespace jitcheck::tree
