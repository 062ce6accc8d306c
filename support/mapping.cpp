#include "support/mapping.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "support/error.hpp"

namespace jitcheck {
namespace {

[[noreturn]] void fail(std::size_t size) {
  throw SystemError(
      "cannot reserve {} MiB more of address space: {}. jitcheck needs 19 GiB of it for a tree, "
      "37 GiB with a base and 54 GiB to review a change, though it touches little: raise ulimit -v "
      "and -d",
      size >> 20, std::strerror(errno));
}

}  // namespace

Mapping::Mapping(std::size_t size, Kind kind) : size_(size) {
  const int protection = kind == Kind::reserved ? PROT_NONE : PROT_READ | PROT_WRITE;
  const int sharing = kind == Kind::shared_with_children ? MAP_SHARED : MAP_PRIVATE;
  void* start = mmap(nullptr, size, protection, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail(size);
  data_ = static_cast<std::uint8_t*>(start);
}

Mapping::~Mapping() { munmap(data_, size_); }

void Mapping::open(std::size_t offset, std::size_t size) const {
  if (mprotect(data_ + offset, size, PROT_READ | PROT_WRITE) != 0) fail(size);
}

}  // namespace jitcheck
