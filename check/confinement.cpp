#include "check/confinement.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "check/base_artifacts.hpp"
#include "check/corpus.hpp"
#include "check/directories.hpp"
#include "kernel/source/git.hpp"
#include "kernel/source/locate.hpp"
#include "support/cache.hpp"
#include "support/process.hpp"
#include "support/supervisor.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::check {
namespace {

// A Landlock rule needs an existing directory. A command such as `run` must not leave an empty one
// behind, so the supervisor removes it again unless another run is using it.
class OutputDirectory {
 public:
  OutputDirectory(fs::path path, bool is_named_by_user) : path_(std::move(path)) {
    for (std::error_code error; !pin_ && !error;) {
      // A failure is reported by whatever first writes there.
      is_removable_ = fs::create_directories(path_, error) && !is_named_by_user;
      if (!error) pin_ = pin_directory(path_);
    }
  }

  void remove_if_unused() const {
    if (is_removable_ && flock(pin_.value().get(), LOCK_EX | LOCK_NB) == 0) rmdir(path_.c_str());
  }

 private:
  fs::path path_;
  std::optional<FileDescriptor> pin_;
  bool is_removable_ = false;
};

// Compilers that are killed along with the run may still be creating files.
void remove_scratch_directory(const fs::path& directory) {
  constexpr int kMaxAttempts = 50;
  std::error_code error;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    fs::remove_all(directory, error);
    if (!error) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

// Hosted code can read this process's memory, and CI passes its secrets in the environment.
void replace_environment(const fs::path& scratch) {
  const std::array<std::pair<const char*, std::string>, 7> variables{
      {{"JITCHECK_CACHE", cache_root()},
       {"PATH", get_toolchain().search_path},
       {"HOME", scratch},
       {"TMPDIR", scratch},
       // git has accepted the repository already, with the user's configuration.
       {"GIT_CONFIG_PARAMETERS", "'safe.directory=*'"},
       {"GIT_CONFIG_NOSYSTEM", "1"},
       {"GIT_CONFIG_GLOBAL", "/dev/null"}}};
  for (char** variable = environ; *variable != nullptr; ++variable)
    explicit_bzero(*variable, std::strlen(*variable));
  clearenv();
  for (const auto& [name, value] : variables) setenv(name, value.c_str(), 1);
}

// Hosted code could use a socket or a writable file that this process has inherited. Those that it
// has opened itself are close-on-exec.
void revoke_inherited_descriptors() {
  const FileDescriptor null_device(open("/dev/null", O_WRONLY | O_CLOEXEC));
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    const int number = std::stoi(entry.path().filename());
    if (number > STDERR_FILENO && fcntl(number, F_GETFD) == 0 &&
        (fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY)
      dup2(null_device.get(), number);
  }
}

void enter_sandbox(SandboxPolicy policy, const fs::path& scratch) {
  const std::vector<fs::path> partitions = get_cache_partitions();
  policy.readable.append_range(partitions);
  policy.readable.emplace_back("/proc/self/exe");
  policy.writable.insert(policy.writable.end(), {scratch, partitions.back()});
  replace_environment(scratch);
  revoke_inherited_descriptors();
  if (!Sandbox(policy, Sandbox::Subject::jitcheck_process).enter())
    throw SystemError("sandbox: cannot confine this process: {}", std::strerror(errno));
}

SandboxPolicy make_tree_policy(const Options& options, const Series& series) {
  SandboxPolicy policy;
  tree::Sources(series.root).grant_read_access(policy);
  if (series.base) series.base->grant_read_access(policy);
  for (const std::string& name : options.also)
    tree::Sources(tree::locate_tree(name)).grant_read_access(policy);
  return policy;
}

void grant_access_to_arguments(const Options& options, const Series& series,
                               SandboxPolicy& policy) {
  for (const auto& paths :
       {options.files,
        options.expected_fixed,
        {options.file, options.packet, options.context, options.seeds, options.baseline}})
    policy.readable.append_range(paths);
  // A rule for a directory does not cover the targets of the symbolic links in it.
  for (const auto& paths :
       {options.files, options.expected_fixed, {options.seeds, options.baseline}}) {
    for (const std::string& path : paths) {
      if (!fs::is_directory(path)) continue;
      std::ranges::copy_if(files_below(path), std::back_inserter(policy.readable),
                           [](const fs::path& file) { return fs::is_symlink(file); });
    }
  }
  policy.readable.push_back(get_corpus_directory("known").parent_path());
  const fs::path output_directory = get_output_directory(options);
  if (options.writes_output_directory) policy.outputs.push_back(output_directory);
  if (!options.writes_output_directory)
    policy.readable.push_back(get_accepted_directory(options, output_directory));
  if (!options.smt2.empty()) make_directory(policy.outputs.emplace_back(options.smt2));
  policy.outputs.append_range(options.fuzzer_directories);
  if (options.reads_history) {
    for (fs::path& path : tree::find_repository_paths(series.root))
      policy.readable.push_back(std::move(path));
  }
}

// Only Debian's own sources may write the partition that all trees read. The code of every other
// tree that this process loads selects a partition.
void select_tree_partitions(const Options& options, const Series& series) {
  if (!tree::is_debian_series(series.name)) push_cache_partition(series.root.string());
  std::string other_roots;
  if (series.base && series.base->root() != series.root && !tree::is_debian_series(options.base))
    other_roots = series.base->root();
  for (const std::string& name : options.also) {
    if (!tree::is_debian_series(name)) other_roots += '\n' + tree::locate_tree(name).string();
  }
  if (!other_roots.empty()) push_cache_partition(other_roots);
  make_directory(get_cache_partitions().back());
}

void require_separate_outputs(const Options& options, const Series& series) {
  for (const std::string& directory : {options.out, options.smt2}) {
    if (directory.empty()) continue;
    const std::string prefix = fs::weakly_canonical(fs::absolute(directory)) / "";
    for (const fs::path& path : {series.root, fs::weakly_canonical(cache_root())}) {
      if ((path / "").string().starts_with(prefix)) {
        throw InputError(
            "{}: the patch could write this output directory, which contains {}; name a directory "
            "of its own",
            directory, path.string());
      }
    }
  }
}

FileDescriptor start_builder_of_unpatched_trees(const Options& options, const Series& series,
                                                const SandboxPolicy& policy,
                                                const fs::path& scratch) {
  std::vector<tree::Sources> trees{tree::Sources(series.root)};
  if (!options.base.empty()) trees.push_back(series.base.value());
  return start_base_builder(
      [&] { enter_sandbox(policy, scratch); },
      [&](BaseArtifact artifact, std::string_view arguments) {
        // The base itself is neither proved nor booted.
        const bool is_for_base = artifact <= BaseArtifact::source_file;
        for (const auto& sources : std::span(trees).first(is_for_base ? trees.size() : 1))
          build_base_artifact(sources, options, artifact, arguments);
      });
}

void confine_process(const Options& options, const Series& series) {
  if (!options.patches.empty()) require_separate_outputs(options, series);
  remove_abandoned_temporaries();
  // The supervisor removes it, as this process will lack the permission.
  static const auto* const scratch = new TemporaryDirectory();
  const fs::path run_scratch = scratch->path() / "run", base_scratch = scratch->path() / "base";
  for (const fs::path& directory : {run_scratch, base_scratch}) make_directory(directory);
  static std::optional<OutputDirectory> output_directory;
  if (options.writes_output_directory || !options.out.empty())
    output_directory.emplace(get_output_directory(options), !options.out.empty());

  SandboxPolicy policy = make_tree_policy(options, series);
  select_tree_partitions(options, series);
  FileDescriptor base_builder;
  if (!options.patches.empty() || !options.plants.empty()) {
    base_builder = start_builder_of_unpatched_trees(options, series, policy, base_scratch);
    // A patch that a later one of the series reverts still runs, with --each.
    std::string changes;
    for (const Series::Step& step : series.steps) changes += step.sources.compute_changes_digest();
    push_cache_partition(changes);
  }
  start_supervisor(options.output, [&] {
    syscall(SYS_pidfd_send_signal, base_builder.get(), SIGKILL, nullptr, 0);
    if (output_directory) output_directory->remove_if_unused();
    remove_scratch_directory(scratch->path());
  });
  grant_access_to_arguments(options, series, policy);
  enter_sandbox(std::move(policy), run_scratch);
}

}  // namespace

Series read_series_and_confine(const Options& options) {
  if (const auto error = find_sandbox_error();
      error && !options.patches.empty() && !options.trusts_patches) {
    throw InputError(
        "--patch: a patch can run any code, and it cannot be confined here ({}). Use Linux 5.19 or "
        "later with Landlock enabled, or give --trust-patch if you have read the patch",
        *error);
  }
  Series series = read_series(options);
  static bool is_confined = false;
  if (!std::exchange(is_confined, true)) confine_process(options, series);
  return series;
}

}  // namespace jitcheck::check
