#include "support/toolchain.hpp"

#include <llvm/Config/llvm-config.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace jitcheck {
namespace {

// A user may have installed these outside /usr.
constexpr std::array kPrograms{"sh",
                               "make",
                               "flex",
                               "bison",
                               "bc",
                               "perl",
                               "diff",
                               "git",
                               "gzip",
                               "pahole",
                               "timeout",
                               "patch",
                               "qemu-system-aarch64"};

std::vector<std::string_view> get_search_directories() {
  const char* path = std::getenv("PATH");
  auto directories = split(path != nullptr ? path : "", ':');
  std::erase_if(directories, [](std::string_view entry) { return !entry.starts_with('/'); });
  return directories;
}

// A prefix such as ~/.local also holds private data, so only these subdirectories are readable.
void add_installation(const fs::path& program_directory, std::vector<fs::path>& paths) {
  if (std::ranges::contains(paths, program_directory)) return;
  paths.push_back(program_directory);
  for (const char* name : {"lib", "lib64", "libexec", "include", "share/bison", "share/qemu"})
    paths.push_back(program_directory.parent_path() / name);
}

Toolchain locate_toolchain() {
  Toolchain toolchain{{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache",
                       "/etc/debian_version"}};
  std::vector<fs::path> programs{get_default_llvm_directory() / "clang"};
  for (const char* name : kPrograms) {
    if (const auto program = find_program(name)) programs.push_back(*program);
  }
  for (const fs::path& program : programs) {
    const fs::path target = fs::weakly_canonical(program);
    if (!target.string().starts_with("/usr/"))
      add_installation(target.parent_path(), toolchain.readable_paths);
  }
  // clang's configuration may select a GCC outside /usr, whose libraries kbuild's host programs
  // link.
  constexpr std::string_view kLibraries = "libraries: =";
  const std::string search_paths = run_command({{llvm_tool("clang"), "-print-search-dirs"}}).output;
  for (const std::string_view line : split_lines(search_paths)) {
    if (line.starts_with(kLibraries))
      toolchain.readable_paths.append_range(split(line.substr(kLibraries.size()), ':'));
  }
  for (const std::string_view directory : get_search_directories()) {
    const bool has_program = std::ranges::any_of(programs, [&](const fs::path& program) {
      return program == directory / program.filename();
    });
    if (has_program) toolchain.search_path.append(directory) += ':';
  }
  toolchain.search_path += "/usr/bin:/bin";
  return toolchain;
}

}  // namespace

fs::path get_default_llvm_directory() { return JITCHECK_LLVM_DIRECTORY; }

std::vector<fs::path> find_llvm_directories() {
  std::vector<fs::path> directories;
  std::error_code absent;
  for (const auto& entry :
       fs::directory_iterator(get_default_llvm_directory().parent_path().parent_path(), absent)) {
    const fs::path directory = entry.path() / "bin";
    const auto has_tool = [&](const char* name) { return fs::exists(directory / name, absent); };
    if (entry.path().filename().string().starts_with("llvm-") &&
        directory != get_default_llvm_directory() &&
        std::ranges::all_of(std::array{"clang", "ld.lld", "llvm-objcopy"}, has_tool))
      directories.push_back(directory);
  }
  std::ranges::sort(directories, std::greater());
  directories.insert(directories.begin(), get_default_llvm_directory());
  return directories;
}

std::string llvm_tool(std::string_view name, const fs::path& directory) {
  const fs::path path = directory / name;
  if (fs::exists(path)) return path;
  const std::string_view package = name == "ld.lld" ? "lld" : name.substr(0, name.find('-'));
  throw SystemError("{} is missing: install the package {}-{}", path.string(), package,
                    LLVM_VERSION_MAJOR);
}

std::optional<fs::path> find_program(std::string_view program) {
  for (const std::string_view directory : get_search_directories()) {
    if (fs::path path = fs::path(directory) / program; access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

void require_program(std::string_view program, std::string_view package) {
  if (!find_program(program))
    throw SystemError("{} is not on PATH: install the package {}", program, package);
}

const Toolchain& get_toolchain() {
  static const Toolchain toolchain = locate_toolchain();
  return toolchain;
}

}  // namespace jitcheck
