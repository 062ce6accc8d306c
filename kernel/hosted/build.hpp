// Builds a tree's JIT as a library for this machine.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "bpf/case/machine.hpp"
#include "kernel/hosted/ir/link.hpp"
#include "kernel/hosted/syscall/library.hpp"
#include "kernel/source/sources.hpp"

namespace jitcheck::host {

// A tree's JIT in the cache, built for each set of options when that is first asked for.
class Build {
 public:
  // Builds it with `options`, which are those of a case that names none. Throws InputError.
  explicit Build(tree::Sources sources, const bpf::KernelOptions& options = bpf::kDefaultOptions);
  // Likewise with the first of these, and with the others beside it.
  Build(tree::Sources sources, std::span<const bpf::KernelOptions> all_options);

  // The same JIT, unoptimized and with pauses, for a case that wants these options.
  [[nodiscard]] Build for_probing(const std::optional<bpf::KernelOptions>& requested) const;

  // Copies what has been built so far, for a machine that has neither the tree nor a compiler.
  void pack(const fs::path& directory) const;
  static Build unpack(const fs::path& directory);

  // The requested options, less those that this tree lacks.
  [[nodiscard]] bpf::KernelOptions options_for(
      const std::optional<bpf::KernelOptions>& requested) const {
    bpf::KernelOptions options = requested.value_or(options_);
    options.hardening &= available_;
    return options;
  }

  // The directory in the cache. Two builds from the same content share one.
  [[nodiscard]] fs::path get_directory(
      const std::optional<bpf::KernelOptions>& requested = std::nullopt) const;

  [[nodiscard]] std::string identity() const { return get_directory().parent_path().filename(); }

  // Of the tree's lib/test_bpf.c, with its converter of classic programs. Throws InputError.
  [[nodiscard]] fs::path get_test_module_directory() const;

  // Of the tree's bpf(2), which is built only when it is first asked for. Throws InputError.
  [[nodiscard]] fs::path get_system_call_directory(
      const std::optional<bpf::KernelOptions>& requested = std::nullopt) const;
  // The prover's IR for an edited copy of the tree, with no library to run. Throws InputError.
  [[nodiscard]] fs::path linked_ir_of(const tree::Sources& edited) const;
  // The functions that programs are attached to, and their callers. It needs no verifier.
  [[nodiscard]] MachineCode targets() const;
  // The verifier's functions that rewrite programs, and have marks for coverage.
  [[nodiscard]] std::set<std::string> rewrites() const;

  // The files of that bpf(2), but for the JIT's and the core.
  [[nodiscard]] const HostedVerifier& verifier() const;
  // Unlike identity(), it stands for the verifier too, and so waits for that to be built.
  [[nodiscard]] std::string whole_identity() const {
    return get_system_call_directory().parent_path().filename();
  }
  // Both build these side by side.
  void prepare_system_call(std::span<const bpf::KernelOptions> all_requested) const;
  void prepare(std::span<const bpf::KernelOptions> all_requested) const;

  [[nodiscard]] const tree::Sources& sources() const { return sources_; }
  [[nodiscard]] std::string version() const;

  // Its BPF core lets through one tail call more than MAX_TAIL_CALL_CNT.
  [[nodiscard]] bool tail_call_limit_is_inclusive() const;

  // What the JIT's C and assembly files export, and nothing hosted calls. It builds the verifier.
  [[nodiscard]] std::vector<std::string> functions_not_run() const;
  // The bpf_jit_supports_* functions of its C files, but for those that the core answers with "no"
  // for want of a definition in the JIT.
  [[nodiscard]] std::set<std::string> hooks() const;

 private:
  Build(tree::Sources sources, std::span<const bpf::KernelOptions> all_options,
        std::map<bpf::KernelOptions, fs::path> directories, Hosted hosted = Hosted::jit);

  [[nodiscard]] std::set<std::string> names_listed_in(const char* file) const;

  tree::Sources sources_;
  bpf::KernelOptions options_;
  unsigned available_;  // the hardening options that the tree has
  Hosted hosted_;
  mutable std::map<bpf::KernelOptions, fs::path> directories_, system_call_directories_;
  mutable std::map<decltype(bpf::KernelOptions::others), HostedVerifier> verifiers_;
};

}  // namespace jitcheck::host
