// The external programs that jitcheck runs. LLVM's must have the same version as the linked
// library, since jitcheck reads the IR that they write.
#pragma once

#include <string>

#include "support/files.hpp"

namespace jitcheck {

fs::path get_default_llvm_directory();

// The program directories of all complete LLVM installations beside that one, which comes first.
// The others are in descending order of version.
std::vector<fs::path> find_llvm_directories();

// The path of clang, ld.lld or an llvm-* tool. Throws a SystemError that names its Debian package.
std::string llvm_tool(std::string_view name,
                      const fs::path& directory = get_default_llvm_directory());

// Searches the absolute directories of PATH.
std::optional<fs::path> find_program(std::string_view program);

// Throws a SystemError that names the Debian package when `program` is not on PATH.
void require_program(std::string_view program, std::string_view package);

struct Toolchain {
  std::vector<fs::path> readable_paths;  // programs, libraries and headers; no configuration
  std::string search_path;               // PATH, restricted to `readable_paths`
};

const Toolchain& get_toolchain();

}  // namespace jitcheck
