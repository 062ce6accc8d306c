// Reads a tree's git history without writing to its repository.
#pragma once

#include <optional>
#include <string>

#include "kernel/source/sources.hpp"

namespace jitcheck::tree {

// Nothing if the tree is not in git, or has no such commit. Like every function here, it throws
// InputError if git refuses or cannot read the repository.
std::optional<std::string> commit_named(const fs::path& root, const std::string& revision);

// The merge base of HEAD and the upstream of the current branch, if that has one.
std::optional<std::string> find_upstream_merge_base(const fs::path& root);

// The paths that git must read for this tree: those of a worktree and of alternates too.
std::vector<fs::path> find_repository_paths(const fs::path& root);

bool has_uncommitted_changes(const fs::path& root);

// The tree as it was at that commit, or nothing in the same cases.
std::optional<Sources> sources_at_revision(const fs::path& root, const std::string& revision);

struct Commit {
  std::string hash, subject;
};

// As the kernel's messages name a commit.
std::string cite(const Commit& commit);

Commit read_commit(const fs::path& root, const std::string& hash);
std::vector<std::string> parents_of(const fs::path& root, const std::string& hash);

// The one that halves those which lead to `bad`, to none of `good`, and touch one of `files` if any
// are given. Nothing if there are none.
std::optional<std::string> commit_to_bisect_at(const fs::path& root, const std::string& bad,
                                               const std::vector<std::string>& good,
                                               const std::set<std::string>& files);

// From the one after `base` to HEAD, by first parents.
std::vector<Commit> commits_after(const fs::path& root, const std::string& base);

}  // namespace jitcheck::tree
