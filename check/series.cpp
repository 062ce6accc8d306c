#include "check/series.hpp"

#include "check/config.hpp"
#include "check/corpus.hpp"
#include "kernel/source/git.hpp"
#include "kernel/source/locate.hpp"
#include "kernel/source/patch.hpp"
#include "kernel/source/plant.hpp"
#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/format.hpp"

namespace jitcheck::check {
namespace {

using tree::Sources;

// Empty if there is nothing to review.
std::string choose_default_base(const fs::path& root) {
  const auto merge_base = tree::find_upstream_merge_base(root);
  if (merge_base && merge_base != tree::commit_named(root, "HEAD"))
    return merge_base->substr(0, 12);
  return tree::has_uncommitted_changes(root) ? "HEAD" : "";
}

// `name` is a revision of `root`, or else another tree.
Sources read_base(const std::string& name, const fs::path& root) {
  std::string git_error;
  try {
    if (auto revision = tree::sources_at_revision(root, name)) return std::move(*revision);
    git_error = std::format("{} is no commit in {}", excerpt(name), root.string());
  } catch (const InputError& error) {
    git_error = error.what();
  }
  try {
    return Sources(tree::locate_tree(name, tree::Verification::all_files));
  } catch (const InputError& error) {
    throw InputError("--base: {}, and as a tree: {}", git_error, error.what());
  }
}

// It only labels the report. Where the verdict depends on git, read_series() has thrown already.
std::string describe_head(const fs::path& root) try {
  return tree::commit_named(root, "HEAD").value_or("") +
         (tree::has_uncommitted_changes(root) ? "-dirty" : "");
} catch (const InputError&) {
  return "";
}

// A patch that came through a pipe cannot be read again, so it gets no digest.
RunRecord::Patch describe_patch(const std::string& name, const fs::path& file) {
  return {name, fs::is_regular_file(file) ? digest_file(file) : ""};
}

std::vector<Series::Step> steps_in_git(const std::string& base_name, const fs::path& root) {
  constexpr std::size_t kMostCommits = 1000;
  const auto base = base_name.empty() ? std::nullopt : tree::commit_named(root, base_name);
  if (!base) return {};
  const auto commits = tree::commits_after(root, *base);
  if (commits.size() > kMostCommits) {
    throw InputError(
        "--each: there are {} commits after {}, and the limit is {}; try git bisect with 'run "
        "--bisect'",
        commits.size(), excerpt(base_name), kMostCommits);
  }
  std::vector<Series::Step> steps;
  steps.reserve(commits.size() + 1);
  for (const auto& [hash, subject] : commits) {
    steps.push_back({std::format("{:.12} {}", hash, subject),
                     {std::format("commit {:.12}", hash)},
                     tree::sources_at_revision(root, hash).value()});
  }
  if (tree::has_uncommitted_changes(root))
    steps.push_back({"the uncommitted changes", {}, tree::Sources(root)});
  return steps;
}

}  // namespace

std::string get_kernel_name(const Options& options) {
  if (!options.kernel.empty()) return options.kernel;
  return tree::is_kernel_tree(".") ? "." : "6.12";
}

Series read_series(const Options& options) {
  Series series{get_kernel_name(options)};
  if (!options.config.empty()) series.config = read_config(options.config);
  // A wrong name should not wait for a tree to be unpacked.
  for (const std::string& plant : options.plants) plant_file(plant);
  const bool may_read_any_file =
      !options.patches.empty() || !options.base.empty() || options.builds_guest;
  series.root =
      tree::locate_tree(series.name, may_read_any_file ? tree::Verification::all_files
                                                       : tree::Verification::build_inputs);
  const bool is_patched = !options.patches.empty() || !options.plants.empty();
  series.base_name = options.base.empty() && !is_patched && options.needs_default_base
                         ? choose_default_base(series.root)
                         : options.base;
  if (is_patched) series.base = Sources(series.root);
  if (!series.base_name.empty()) series.base = read_base(series.base_name, series.root);
  series.commit = describe_head(series.root);
  if (options.each) series.steps = steps_in_git(series.base_name, series.root);
  Series::Step tree{.sources = tree::Sources(series.root)};
  const auto note_step = [&](const std::string& name) {
    tree.name = name;
    if (options.each) series.steps.push_back(tree);
  };
  for (const std::string& patch : options.patches) {
    tree.changes.push_back(fs::path(patch).filename());
    tree::apply_series(tree.sources, patch, [&](const tree::AppliedPatch& applied) {
      series.applied.push_back(applied.name);
      if (applied.needs_fuzz)
        series.caveats.push_back(std::format("{} applies only with fuzz", excerpt(applied.name)));
      note_step(applied.name);
    });
    series.patch_digests.push_back(describe_patch(patch, patch));
  }
  for (const std::string& plant : options.plants) {
    tree.changes.push_back("plant " + fs::path(plant).stem().string());
    tree::apply_plant(tree.sources, plant_file(plant));
    series.patch_digests.push_back(describe_patch(plant, plant_file(plant)));
    note_step(tree.changes.back());
  }
  if (!options.each) series.steps.push_back(std::move(tree));
  if (series.steps.empty())
    throw InputError(
        "--each: there is no series; give --patch, or --base with a commit before HEAD");
  if (series.config) series.machines = machines_for(*series.config, series.steps.back().sources);
  return series;
}

}  // namespace jitcheck::check
