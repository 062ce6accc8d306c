// A kernel tree with patches laid over it in memory.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/sandbox.hpp"

namespace jitcheck::tree {

// A view for the compiler alone is quicker to make and remove. It also puts a link beside itself.
enum class ViewFor : std::uint8_t { kbuild, compiler };

// Whether a patch or a plant may name `path`: it stays inside the tree and outside .git, whose
// configuration can hold credentials.
bool is_source_path(const fs::path& path);

// A kernel tree with changes laid over it. The tree itself is only ever read. Paths are relative
// to its root.
class Sources {
 public:
  explicit Sources(fs::path root) : root_(std::move(root)) {}

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] std::optional<std::string> read(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> files_in(const std::string& directory) const;
  [[nodiscard]] bool is_changed(const std::string& path) const { return changes_.contains(path); }

  // No content removes the file.
  void change(const std::string& path, std::optional<std::string> content);

  // Notes that a file differs, where no build would read it.
  void note_unread_change(const std::string& path) { unread_changes_.insert(path); }
  // The paths at which it may differ from its root.
  [[nodiscard]] std::set<std::string> touched_paths() const;
  [[nodiscard]] bool has_unread_change(const std::string& path) const {
    return unread_changes_.contains(path);
  }

  // Identifies the in-memory changes.
  [[nodiscard]] std::string compute_changes_digest() const;
  // Adds the files of the root to `policy`, except for .git.
  void grant_read_access(SandboxPolicy& policy) const;

  // Builds, mostly from symbolic links, a tree that kbuild takes for clean even if the user has
  // built in theirs.
  void make_view(const fs::path& view, ViewFor purpose = ViewFor::kbuild) const;

 private:
  void fill_view(const fs::path& view, const fs::path& origin, const std::string& directory,
                 ViewFor purpose) const;
  [[nodiscard]] bool needs_own_directory(const std::string& directory, ViewFor purpose) const;

  fs::path root_;
  std::map<std::string, std::optional<std::string>> changes_;
  std::set<std::string> unread_changes_;
};

}  // namespace jitcheck::tree
