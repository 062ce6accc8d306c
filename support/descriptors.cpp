#include "support/descriptors.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

#include "support/error.hpp"
#include "support/interrupt.hpp"

namespace jitcheck {

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw SystemError("cannot create a pipe: {}", std::strerror(errno));
  read_end = FileDescriptor(ends[0]);
  write_end = FileDescriptor(ends[1]);
}

FileDescriptor open_pidfd(int pid) {
  FileDescriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (process.get() < 0) throw SystemError("pidfd_open failed: {}", std::strerror(errno));
  return process;
}

bool write_all(const FileDescriptor& file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(file.get(), content.data(), content.size());
    if (count < 0) return false;
    content.remove_prefix(count);
  }
  return true;
}

FileDescriptor create_memory_file(std::string_view content) {
  FileDescriptor file(memfd_create("jitcheck", MFD_CLOEXEC));
  if (file.get() < 0 || !write_all(file, content) || lseek(file.get(), 0, SEEK_SET) != 0)
    throw SystemError("cannot create a file in memory: {}", std::strerror(errno));
  return file;
}

std::string read_memory_file(const FileDescriptor& file) {
  std::string content;
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count =
             pread(file.get(), buffer.data(), buffer.size(), std::ssize(content))) {
    if (count < 0) throw SystemError("cannot read a file in memory: {}", std::strerror(errno));
    content.append(buffer.data(), count);
  }
  return content;
}

std::optional<std::size_t> wait_for_input(std::span<const int> descriptors,
                                          std::chrono::milliseconds timeout) {
  std::vector<pollfd> requests;
  for (const int descriptor : descriptors) requests.push_back({.fd = descriptor, .events = POLLIN});
  const int ready_count = poll(requests.data(), requests.size(), static_cast<int>(timeout.count()));
  if (ready_count < 0 && errno != EINTR)
    throw SystemError("cannot wait for a child process: {}", std::strerror(errno));
  throw_if_interrupted();
  if (ready_count <= 0) return std::nullopt;
  return std::ranges::find_if(requests, &pollfd::revents) - requests.begin();
}

std::size_t wait_for_input(std::span<const int> descriptors) {
  // A signal interrupts poll() in one thread only, so the other threads need a timeout.
  constexpr std::chrono::milliseconds kInterruptCheckInterval{200};
  while (true) {
    if (const auto index = wait_for_input(descriptors, kInterruptCheckInterval)) return *index;
  }
}

}  // namespace jitcheck
