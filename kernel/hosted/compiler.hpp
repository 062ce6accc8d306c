// Compiles the kernel's files and the glue to LLVM IR, with the flags that kbuild gives them.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "bpf/case/machine.hpp"
#include "kernel/source/source_cache.hpp"
#include "support/process.hpp"

namespace jitcheck::host {

constexpr const char* kGlueDirectory = "jitcheck-glue/";

constexpr const char* kTestModule = "lib/test_bpf.c";
constexpr const char* kSuiteUnit = "jitcheck-glue/suite.c";  // which includes it

constexpr const char* kProverGlueUnit = "jitcheck-glue/trampolines.c";
constexpr std::array kLargerPages{"ARM64_16K_PAGES", "ARM64_64K_PAGES"};

// The glue of the hosted bpf(2). Only the first depends on the options that harden a kernel.
constexpr const char* kJitSideGlueUnit = "jitcheck-glue/kernel/jit_side.c";
constexpr const char* kKernelGlueUnit = "jitcheck-glue/kernel/all.c";
constexpr const char* kTargetsUnit = "jitcheck-glue/kernel/targets.c";
constexpr const char* kTestFunctionsUnit = "jitcheck-glue/kernel/test_functions.c";

// Where a hosted kernel is entered. For bpf(2), its files are compiled with BTF and with no
// interpreter.
enum class Entry : std::uint8_t { jit, system_call };

class Compiler {
 public:
  // `units` are C files of the tree. The glue is compiled like the first, and any other like the
  // last.
  Compiler(const tree::Sources& sources, std::vector<std::string> units,
           const bpf::KernelOptions& options, Entry entry = Entry::jit);

  // The glue, then the tree's.
  [[nodiscard]] std::vector<std::string> all_units() const;

  // The cache entry that tree::configure() has made.
  [[nodiscard]] const fs::path& configured() const { return configured_; }

  // The cached IR, unoptimized and with debug info. Thread-safe.
  fs::path compile(const std::string& unit);

  // The cached arm64 object of an assembly file. Thread-safe.
  fs::path assemble(const std::string& unit);
  // Likewise, of text that includes no file, with the JIT's flags and then these. An error calls it
  // by that name.
  fs::path compile_text(const std::string& name, const std::string& text, const std::string& flags);

  // Runs a shell command in kbuild's object directory. In it, $1 is the unit's source, and "$@"
  // after a shift is the compiler with its flags.
  CommandResult run_with_flags(const std::string& unit, const std::string& script);

 private:
  fs::path make_object(const std::string& name, const std::string& unit, const std::string& key,
                       const std::string& arguments, const std::string& text);
  [[nodiscard]] std::string command_for(const std::string& unit) const;
  fs::path get_object_directory();

  const tree::Sources& sources_;
  std::vector<std::string> units_;
  bpf::KernelOptions options_;
  Entry entry_;
  mutable std::once_flag probed_;
  mutable std::string glue_flags_;
  tree::SourceCache cache_;
  fs::path configured_;
  std::once_flag work_made_;
  std::unique_ptr<TemporaryDirectory> work_;
};

// The files with that extension that the JIT's Makefile names.
std::vector<std::string> built_beside_jit(const tree::Sources& sources, std::string_view extension);
// The C files that make up a tree's JIT: its own, the encoders and the BPF core.
std::vector<std::string> jit_units(const tree::Sources& sources);

// By its path in the debug info: one of those or of their own headers, and not of the glue.
bool is_jit_source(std::string_view file);

// The JIT's C files, with the headers that belong to them.
std::set<std::string> jit_files(const tree::Sources& sources);

}  // namespace jitcheck::host
