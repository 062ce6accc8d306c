// Finds, and if need be unpacks, the tree that --kernel names.
#pragma once

#include <string>

#include "support/files.hpp"

namespace jitcheck::tree {

constexpr const char* kJitDirectory = "arch/arm64/net";

bool is_kernel_tree(const fs::path& directory);

// The versions of the Debian linux-source packages that this machine has, oldest first.
std::vector<std::string> installed_series();

// Whether building the hosted kernel may read the source file `path`. Of drivers and other
// architectures it reads only Kconfig.
bool is_build_input(std::string_view path);

// Whether `name` means one of Debian's linux-source packages, as "7.3" does.
bool is_debian_series(const std::string& name);

// Which files of a cached, unpacked tarball are checked for damage. All take 0.3 s.
enum class Verification : std::uint8_t { build_inputs, all_files };

// The root of the tree that a user names: a directory, a tarball, or the version of a Debian
// linux-source package. Tarballs are unpacked into the cache.
fs::path locate_tree(const std::string& name,
                     Verification verification = Verification::build_inputs);

}  // namespace jitcheck::tree
