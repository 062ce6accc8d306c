#include "kernel/source/locate.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "support/cache.hpp"
#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::tree {
namespace {

constexpr const char* kPackageDirectory = "/usr/src";

fs::path tarball_of(const std::string& version) {
  return std::format("{}/linux-source-{}.tar.xz", kPackageDirectory, version);
}

bool is_version(std::string_view name) {
  const auto parts = split(name, '.');
  return parts.size() == 2 && parse_number(parts[0]) && parse_number(parts[1]);
}

fs::path root_within(const fs::path& unpacked, const fs::path& tarball) {
  if (is_kernel_tree(unpacked)) return unpacked;
  for (const auto& entry : fs::directory_iterator(unpacked)) {
    if (is_kernel_tree(entry.path())) return entry.path();
  }
  throw InputError("{}: this archive holds no Linux source tree", tarball.string());
}

// Hashing 1.5 GB on every run would be too slow, so the index has each file's size and time.
std::string describe_file(const FileDescriptor& directory, const std::string& path) {
  struct stat status{};
  fstatat(directory.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW);
  return std::format("{} {} {}", status.st_size, status.st_mtime, path);
}

fs::path get_index_path(const fs::path& entry, Verification verification) {
  return entry / (verification == Verification::all_files ? "index-all" : "index-build-inputs");
}

void write_indexes(const fs::path& entry, const fs::path& root) {
  const FileDescriptor directory(open(entry.c_str(), O_RDONLY | O_CLOEXEC));
  std::string all_files, build_inputs;
  for (const auto& file : fs::recursive_directory_iterator(entry)) {
    if (file.is_directory() || file.path().native().contains("\n")) continue;
    const std::string line =
        describe_file(directory, file.path().native().substr(entry.native().size() + 1)) + '\n';
    all_files += line;
    if (is_build_input(file.path().lexically_relative(root).native())) build_inputs += line;
  }
  // After a power cut, a file could otherwise have its recorded size and not its content.
  if (syncfs(directory.get()) != 0)
    throw SystemError("{}: cannot write: {}", entry.string(), std::strerror(errno));
  write_checksummed_file(get_index_path(entry, Verification::all_files), all_files);
  write_checksummed_file(get_index_path(entry, Verification::build_inputs), build_inputs);
}

bool matches_index(const fs::path& entry, Verification verification) {
  const FileDescriptor directory(open(entry.c_str(), O_RDONLY | O_CLOEXEC));
  const auto index = read_checksummed_file(get_index_path(entry, verification));
  return index && std::ranges::all_of(split_lines(*index), [&](std::string_view line) {
           const std::string path(line.substr(line.find(' ', line.find(' ') + 1) + 1));
           return describe_file(directory, path) == line;
         });
}

fs::path unpack(const fs::path& tarball, Verification verification) {
  const auto extract = [&](const fs::path& directory) {
    require_program("tar", "tar");
    say(std::format("unpacking {} (once)", tarball.string()));
    const auto result = run_command(
        {{"tar", "--extract", "--no-same-owner", "--file", fs::absolute(tarball)}, directory});
    if (!result.ok) {
      throw InputError("{}: cannot unpack it as a kernel tarball:\n{}", tarball.string(),
                       last_lines(result.errors, 5));
    }
    return "entry";
  };
  const fs::path entry = find_or_create_entry(
      "tree", digest_file(tarball),
      {.create = extract,
       .seal = [&](const fs::path& path) { write_indexes(path, root_within(path, tarball)); },
       .is_intact = [&](const fs::path& path) { return matches_index(path, verification); }});
  return root_within(entry, tarball);
}

}  // namespace

bool is_kernel_tree(const fs::path& directory) {
  std::error_code absent;
  return std::ranges::all_of(
      std::initializer_list<const char*>{"Makefile", "Kconfig", "kernel/bpf"},
      [&](const char* name) { return fs::exists(directory / name, absent); });
}

std::vector<std::string> installed_series() {
  std::vector<std::string> found;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(kPackageDirectory, absent)) {
    const std::string name = entry.path().stem().stem();
    const std::string version = name.substr(name.rfind('-') + 1);
    if (is_version(version) && entry.path() == tarball_of(version)) found.push_back(version);
  }
  std::ranges::sort(found, [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return found;
}

bool is_build_input(std::string_view path) {
  constexpr std::array kDirectories{"arch/arm64/", "include/",  "kernel/",  "lib/",
                                    "mm/",         "net/core/", "scripts/", "tools/include/"};
  if (path.contains("Kconfig") || !path.contains("/")) return true;
  return !path.starts_with("arch/arm64/boot/") &&
         std::ranges::any_of(kDirectories,
                             [&](const char* name) { return path.starts_with(name); });
}

bool is_debian_series(const std::string& name) { return is_version(name) && !is_kernel_tree(name); }

fs::path locate_tree(const std::string& name, Verification verification) {
  if (is_debian_series(name)) {
    const fs::path tarball = tarball_of(name);
    if (!fs::exists(tarball)) {
      throw InputError(
          "{} is missing: install the package linux-source-{}, which may be in a later Debian "
          "suite, or give the path of a tarball",
          tarball.string(), name);
    }
    return unpack(tarball, verification);
  }
  if (!fs::exists(name)) throw InputError("{}: no such kernel tree or tarball", name);
  if (fs::is_regular_file(name)) return unpack(name, verification);
  if (!is_kernel_tree(name)) {
    throw InputError("{}: not a Linux source tree: it needs Makefile, Kconfig and kernel/bpf",
                     name);
  }
  return fs::canonical(name);
}

}  // namespace jitcheck::tree
