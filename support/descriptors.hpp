// File descriptors: ownership, anonymous files, and waiting for input.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace jitcheck {

// Owns a file descriptor, or -1.
class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// Both ends are close-on-exec. Throws SystemError.
struct Pipe {
  Pipe();
  FileDescriptor read_end, write_end;
};

// Throws SystemError.
FileDescriptor open_pidfd(int pid);

// Writes all of `content`. Returns false and sets errno on failure.
[[nodiscard]] bool write_all(const FileDescriptor& file, std::string_view content);

// An anonymous file in memory, positioned at its start. Both throw SystemError.
FileDescriptor create_memory_file(std::string_view content);
std::string read_memory_file(const FileDescriptor& file);

// Blocks until one of `descriptors` is readable or has lost its other end, and returns its index.
// Returns nullopt after `timeout`. Throws Interrupted if a signal asks the command to stop.
std::optional<std::size_t> wait_for_input(std::span<const int> descriptors,
                                          std::chrono::milliseconds timeout);
std::size_t wait_for_input(std::span<const int> descriptors);

}  // namespace jitcheck
