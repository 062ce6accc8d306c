// Runs the kernel's own build system.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernel/source/source_cache.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::tree {

// Where kbuild works, and so what the paths in its commands mean: they run in the object directory,
// which lies beside a view of the sources.
constexpr const char* kViewDirectory = "src";
constexpr const char* kObjectDirectory = "obj";
constexpr const char* kViewFromObjects = "../src/";

// The kernel's own build system, for arm64, working in a directory of jitcheck's.
class Kbuild {
 public:
  // Replaces the view in `work`, and keeps its objects.
  Kbuild(const Sources& sources, const fs::path& work,
         fs::path llvm_directory = get_default_llvm_directory());

  // On top of allnoconfig, those that a JIT needs and `more`, each NAME or NAME=VALUE.
  void configure(std::span<const std::string> more = {});
  // Only Kconfig's part of configure(): it writes .config, and generates no header.
  void write_config(std::span<const std::string> more = {});
  [[nodiscard]] bool is_on(std::string_view option) const;

  // Returns the output. With `progress`, a status line that starts with it shows how far make has
  // got. Throws InputError.
  std::string make(std::vector<std::string> arguments, std::string_view progress = "");

  // The source files that it has read, and the makefiles of `units`.
  [[nodiscard]] SourceCache::Inputs inputs(const std::vector<std::string>& units = {}) const;

  [[nodiscard]] const fs::path& view() const { return view_; }
  [[nodiscard]] const fs::path& objects() const { return objects_; }

  // What decides its results, beside the sources.
  static std::string key(const fs::path& llvm_directory = get_default_llvm_directory());

 private:
  [[nodiscard]] std::vector<std::string> kconfig_files() const;
  void check_options() const;

  const Sources& sources_;
  fs::path view_;
  fs::path objects_;
  fs::path llvm_directory_;
};

// The source files that a makefile fragment names below `prefix`, and the places where a new
// header would be found before one of them.
SourceCache::Inputs inputs_named_in(std::string_view rules, std::string_view prefix);

}  // namespace jitcheck::tree
