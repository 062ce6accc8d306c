#include "support/files.hpp"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>

#include "support/error.hpp"
#include "support/text.hpp"

namespace jitcheck {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void fail(const fs::path& path, std::string_view action, int error = errno) {
  const std::string message =
      std::format("{}: cannot {}: {}", path.string(), action, std::strerror(error));
  // Only a failure to read an existing path says something about the input.
  const bool is_input_error = action == "read" || action == "list the directory";
  if (is_input_error && !std::ranges::contains(std::array{EIO, ENOMEM, EMFILE, ENFILE}, error))
    throw InputError("{}", message);
  throw SystemError("{}", message);
}

constexpr std::string_view kTemporaryPrefix = "jitcheck-scratch-";

FileDescriptor open_directory(const fs::path& path) {
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

FileDescriptor create_file(const std::string& path, fs::perms permissions) {
  return FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                             static_cast<mode_t>(permissions)));
}

}  // namespace

fs::path get_temporary_root() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string_view path = chosen != nullptr ? chosen : "";
  const bool plain = std::ranges::all_of(
      path, [](char letter) { return is_word_letter(letter) || letter == '/' || letter == '-'; });
  return plain && path.starts_with('/') ? path : "/tmp";
}

std::optional<std::string> read_file_if_present(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (!file) fail(path, "read");
  std::string content;
  std::array<char, 1 << 16> buffer;
  while (std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) fail(path, "read");
    content.append(buffer.data(), count);
    if (content.size() > kMaxFileBytes) {
      throw InputError("{}: larger than the limit of {} MiB", path.string(), kMaxFileBytes >> 20);
    }
  }
  return content;
}

std::string read_file(const fs::path& path) {
  auto content = read_file_if_present(path);
  if (!content) fail(path, "read", ENOENT);
  return std::move(*content);
}

void write_file(const fs::path& path, std::string_view content, Durability durability,
                fs::perms permissions) {
  if (path.has_parent_path()) make_directory(path.parent_path());
  const std::string partial = std::format("{}.{}{}", path.string(), getpid(), kPartialExtension);
  const FileDescriptor file = create_file(partial, permissions);
  if (file.get() < 0) fail(path, "write");
  if (!write_all(file, content) || (durability == Durability::on_disk && fsync(file.get()) != 0) ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    const int error = errno;
    unlink(partial.c_str());
    fail(path, "write", error);
  }
}

void duplicate_file(const fs::path& source, const fs::path& target) {
  make_directory(target.parent_path());
  const FileDescriptor file =
      create_file(target, fs::status(source).permissions() & fs::perms::all);
  if (file.get() < 0) fail(target, "write");
  if (const std::error_code error = llvm::sys::fs::copy_file(source.string(), file.get()))
    fail(source, "copy to " + target.string(), error.value());
}

void write_output(const fs::path& path, std::string_view content) {
  std::error_code absent;
  const fs::file_status status = fs::symlink_status(path, absent);
  if (!fs::exists(status) || fs::is_regular_file(status))
    return write_file(path, content, Durability::on_disk);
  const FileDescriptor file = create_file(path, kDefaultPermissions);
  if (file.get() < 0 || !write_all(file, content)) fail(path, "write");
}

bool is_standard_output(const fs::path& path) {
  struct stat named{}, output{};
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         named.st_dev == output.st_dev && named.st_ino == output.st_ino;
}

void make_directory(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail(path, "create the directory", error.value());
}

std::vector<fs::path> files_below(const fs::path& directory,
                                  const std::vector<std::string>& extensions) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const auto& entry : fs::recursive_directory_iterator(directory, error)) {
    const std::string extension = lower_case(entry.path().extension().string());
    const bool is_selected = extensions.empty() || std::ranges::contains(extensions, extension);
    if (is_selected && entry.is_regular_file()) found.push_back(entry.path());
  }
  if (error) fail(directory, "list the directory", error.value());
  std::ranges::sort(found);
  return found;
}

std::optional<FileDescriptor> pin_directory(const fs::path& path) {
  FileDescriptor directory = open_directory(path);
  struct stat status{};
  if (directory.get() < 0 && errno == ENOENT) return std::nullopt;
  if (directory.get() < 0 || flock(directory.get(), LOCK_SH) != 0 ||
      fstat(directory.get(), &status) != 0)
    fail(path, "lock");
  return status.st_nlink != 0 ? std::optional(std::move(directory)) : std::nullopt;
}

TemporaryDirectory::TemporaryDirectory() : TemporaryDirectory(get_temporary_root()) {}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) : owner_(getpid()) {
  make_directory(parent);
  // Another process may remove the directory as abandoned before it is pinned.
  while (!pin_) {
    std::string pattern = fs::canonical(parent) / std::format("{}XXXXXX", kTemporaryPrefix);
    if (mkdtemp(pattern.data()) == nullptr) fail(parent, "create a directory here");
    path_ = pattern;
    pin_ = pin_directory(path_);
  }
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  if (getpid() == owner_) fs::remove_all(path_, ignored);
}

void remove_abandoned_temporaries() {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(get_temporary_root(), ignored)) {
    if (!entry.path().filename().string().starts_with(kTemporaryPrefix)) continue;
    const FileDescriptor directory = open_directory(entry.path());
    struct stat status{};
    if (fstat(directory.get(), &status) == 0 && status.st_uid == geteuid() &&
        flock(directory.get(), LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry.path(), ignored);
  }
}

FileLock::FileLock(const fs::path& path, Mode mode) {
  make_directory(path.parent_path());
  const bool is_shared = mode == Mode::shared;
  file_ = FileDescriptor(
      open(path.c_str(), (is_shared ? O_RDONLY : O_RDWR | O_CREAT) | O_CLOEXEC, 0644));
  // A blocking flock() would not notice a signal that another thread has received.
  while (file_.get() < 0 || flock(file_.get(), (is_shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail(path, "lock");
    wait_for_input({}, std::chrono::milliseconds(5));
  }
}

DirectoryLock::DirectoryLock(const fs::path& directory) {
  make_directory(directory);
  const fs::path path = directory / "lock";
  file_ = FileDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644));
  if (file_.get() < 0) fail(path, "write");
  // A process that was just killed takes a moment to let go.
  constexpr int kTries = 20;
  for (int tries = 1; lockf(file_.get(), F_TLOCK, 0) != 0; ++tries) {
    if (errno != EACCES && errno != EAGAIN) fail(path, "lock");
    if (tries == kTries) {
      throw InputError(
          "{}: another jitcheck is using this directory; stop it, or name another directory",
          directory.string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

bool DirectoryLock::is_held_by_another_process(const fs::path& directory) {
  const FileDescriptor file(open((directory / "lock").c_str(), O_RDONLY | O_CLOEXEC));
  return file.get() >= 0 && lockf(file.get(), F_TEST, 0) != 0;
}

}  // namespace jitcheck
