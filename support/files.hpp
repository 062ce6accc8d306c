// Reading, writing and locking files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptors.hpp"

namespace jitcheck {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = std::size_t{128} << 20;
constexpr const char* kPartialExtension = ".partial";  // of a file that is being written

std::string read_file(const fs::path& path);
std::optional<std::string> read_file_if_present(const fs::path& path);

enum class Durability : std::uint8_t { cached, on_disk };

constexpr fs::perms kDefaultPermissions{0666};

// Creates missing directories. A reader sees the old content or the new, never a part.
void write_file(const fs::path& path, std::string_view content,
                Durability durability = Durability::cached,
                fs::perms permissions = kDefaultPermissions);

// Copies a file of any size with its permissions, and creates missing directories. Use this instead
// of fs::copy(), which relies on fchmod(), a no-op in the sandbox.
void duplicate_file(const fs::path& source, const fs::path& target);

// For a file that the user has named. A symbolic link, a FIFO or a device is written through, where
// write_file() would replace it.
void write_output(const fs::path& path, std::string_view content);
// Whether the path leads to where standard output goes, as /dev/stdout does.
bool is_standard_output(const fs::path& path);
void make_directory(const fs::path& path);

// The regular files below `directory`, sorted. An empty `extensions` means all.
std::vector<fs::path> files_below(const fs::path& directory,
                                  const std::vector<std::string>& extensions = {});

// TMPDIR if make can work in that path, else /tmp.
fs::path get_temporary_root();

// Takes a shared flock() on the directory `path`, which tells other jitcheck processes not to
// remove it. Returns nullopt if it has been removed already.
std::optional<FileDescriptor> pin_directory(const fs::path& path);

// Removes the TemporaryDirectories of this user's processes that were killed.
void remove_abandoned_temporaries();

// A new private directory, removed with its owner.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  explicit TemporaryDirectory(const fs::path& parent);
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  std::optional<FileDescriptor> pin_;
  int owner_;  // a forked child must leave the directory alone
};

// A lock between processes, held for the lifetime of this object. The constructor blocks.
class FileLock {
 public:
  enum class Mode : std::uint8_t {
    exclusive,  // creates the file
    shared,     // needs only read access
  };

  explicit FileLock(const fs::path& path, Mode mode = Mode::exclusive);

 private:
  FileDescriptor file_;
};

// Makes a directory, and keeps other claimants out of it for as long as this process holds it.
// Unlike a FileLock it does not wait, and a forked child does not hold it too.
class DirectoryLock {
 public:
  explicit DirectoryLock(const fs::path& directory);

  // Releases this process's own claim on `directory`, if it has one.
  static bool is_held_by_another_process(const fs::path& directory);

 private:
  FileDescriptor file_;
};

}  // namespace jitcheck
