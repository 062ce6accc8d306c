#include "kernel/source/kbuild.hpp"

#include <algorithm>
#include <array>

#include "kernel/source/locate.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::tree {
namespace {

constexpr const char* kOptionsFile = "options";

// Options come and go, so only those that the tree has must take effect.
constexpr std::array kOptions{"EXPERT",
                              "PRINTK",
                              "BUG",
                              "SMP",
                              "MODULES",
                              "NET",
                              "BPF_SYSCALL",
                              "BPF_JIT",
                              "ARM64_VA_BITS_48",
                              "ARM64_USE_LSE_ATOMICS",
                              "ARM64_PTR_AUTH",
                              "ARM64_PTR_AUTH_KERNEL",
                              "ARM64_BTI",
                              "ARM64_BTI_KERNEL",
                              "MITIGATE_SPECTRE_BRANCH_HISTORY"};

}  // namespace

Kbuild::Kbuild(const Sources& sources, const fs::path& work, fs::path llvm_directory)
    : sources_(sources),
      view_(work / kViewDirectory),
      objects_(work / kObjectDirectory),
      llvm_directory_(std::move(llvm_directory)) {
  for (const char* program : {"make", "flex", "bison", "bc", "perl"})
    require_program(program, program);
  fs::remove_all(view_);
  sources.make_view(view_);
  make_directory(objects_);
}

std::string Kbuild::key(const fs::path& llvm_directory) {
  const auto query_version = [](const fs::path& directory) {
    return run_command({{llvm_tool("clang", directory), "--version"}}).output;
  };
  static const std::string default_version = query_version(get_default_llvm_directory());
  return std::format("{} {}",
                     llvm_directory == get_default_llvm_directory() ? default_version
                                                                    : query_version(llvm_directory),
                     join(kOptions, ","));
}

void Kbuild::write_config(std::span<const std::string> more) {
  std::string lines = std::format("CONFIG_{}=y\n", join(kOptions, "=y\nCONFIG_"));
  for (const std::string& option : more)
    lines += std::format("CONFIG_{}{}\n", option, option.contains("=") ? "" : "=y");
  const fs::path options_file = objects_.parent_path() / kOptionsFile;
  write_file(options_file, lines);
  make({"KCONFIG_ALLCONFIG=" + options_file.string(), "allnoconfig"});
}

void Kbuild::configure(std::span<const std::string> more) {
  write_config(more);
  make({"prepare0"});
  if (more.empty()) check_options();
}

bool Kbuild::is_on(std::string_view option) const {
  return read_file(objects_ / ".config").contains(std::format("\nCONFIG_{}=y\n", option));
}

SourceCache::Inputs Kbuild::inputs(const std::vector<std::string>& units) const {
  SourceCache::Inputs inputs;
  for (const fs::path& rules : files_below(objects_, {".cmd"})) {
    const std::string text = read_file(rules);
    inputs.merge(inputs_named_in(text, view_.string() + "/"));
    inputs.merge(inputs_named_in(text, kViewFromObjects));
  }
  std::vector<fs::path> built(inputs.begin(), inputs.end());
  built.append_range(units);
  for (fs::path directory : built) {
    do {
      directory = directory.parent_path();
      inputs.insert({directory / "Makefile", directory / "Kbuild"});
    } while (!directory.empty());
  }
  for (const std::string& path : sources_.files_in("scripts")) {
    if (path.contains("Makefile") || path.contains(".include")) inputs.insert(path);
  }
  inputs.insert("kernel/time/timeconst.bc");
  for (const std::string& path : kconfig_files()) inputs.insert(path);
  return inputs;
}

std::string Kbuild::make(std::vector<std::string> arguments, std::string_view progress) {
  // Before 5.18, LLVM= takes no directory, so the tools are named too. GNU ld makes a program
  // executable with chmod(), which the sandbox ignores.
  arguments.insert(
      arguments.begin(),
      {"make", "--no-print-directory", "--directory=" + view_.string(),
       std::format("-j{}", core_count()), "ARCH=arm64", "LLVM=" + (llvm_directory_ / "").string(),
       "LLVM_IAS=1", "CC=" + llvm_tool("clang", llvm_directory_),
       "HOSTCC=" + llvm_tool("clang", llvm_directory_),
       "LD=" + llvm_tool("ld.lld", llvm_directory_), "AR=" + llvm_tool("llvm-ar", llvm_directory_),
       "NM=" + llvm_tool("llvm-nm", llvm_directory_),
       "OBJCOPY=" + llvm_tool("llvm-objcopy", llvm_directory_), "CROSS_COMPILE=aarch64-linux-gnu-",
       "HOSTLDFLAGS=-fuse-ld=lld", "KBUILD_BUILD_USER=jitcheck", "KBUILD_BUILD_HOST=jitcheck",
       "O=" + objects_.string()});
  if (progress.empty()) arguments.insert(arguments.begin() + 1, "--silent");
  Command command{arguments, objects_};
  if (!progress.empty()) {
    command.on_output = [&](std::string_view output) {
      show_status(std::format("{}: step {}, {}", progress, std::ranges::count(output, '\n'),
                              join(split_words(trim(last_lines(output, 1))), " ")));
    };
  }
  SandboxPolicy policy{{view_, objects_.parent_path() / kOptionsFile}};
  sources_.grant_read_access(policy);
  auto result = run_sandboxed(command, policy);
  if (!result.ok) {
    throw InputError("{}: kbuild fails at '{}':\n{}", sources_.root().string(), arguments.back(),
                     replace_all(last_lines(result.errors, 30), view_.string() + "/", ""));
  }
  return std::move(result.output);
}

std::vector<std::string> Kbuild::kconfig_files() const {
  std::vector<std::string> paths;
  const std::string rules = read_file(objects_ / "include/config/auto.conf.cmd");
  for (const std::string_view line : split_lines(rules)) {
    if (line.starts_with('\t') && !trim(line).empty()) paths.emplace_back(split_words(line)[0]);
  }
  return paths;
}

void Kbuild::check_options() const {
  for (const std::string_view option : kOptions) {
    if (is_on(option)) continue;
    const bool tree_has_it = std::ranges::any_of(kconfig_files(), [&](const std::string& path) {
      return sources_.read(path).value_or("").contains(std::format("config {}\n", option));
    });
    // kernel/hosted/glue/options.h turns these two on, whatever Kconfig says.
    const bool is_needed = !option.contains("LSE") && !option.contains("BTI_KERNEL");
    if (tree_has_it && is_needed) {
      throw InputError("{}: CONFIG_{} does not stay on in a minimal arm64 configuration",
                       sources_.root().string(), option);
    }
  }
}

SourceCache::Inputs inputs_named_in(std::string_view rules, std::string_view prefix) {
  SourceCache::Inputs inputs;
  for (const std::string_view word : split_words(rules)) {
    if (!word.starts_with(prefix)) continue;
    const std::string path =
        fs::path(word.substr(prefix.size(), word.find(';') - prefix.size())).lexically_normal();
    inputs.insert(path);
    if (path.starts_with("include/")) {
      inputs.insert("arch/arm64/" + replace_all(path, "asm-generic/", "asm/"));
    }
    if (path.contains("include/uapi/"))
      inputs.insert(replace_all(path, "include/uapi/", "include/"));
  }
  return inputs;
}

}  // namespace jitcheck::tree
