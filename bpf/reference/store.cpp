#include "bpf/reference/store.hpp"

#include <cstring>

namespace jitcheck::bpf {

void Store::reset_undefined(std::size_t size) {
  bytes_.resize(size);
  defined_.assign(size, 0);
  pointers_.clear();
}

std::uint8_t* Store::reset_defined(std::size_t size) {
  bytes_.resize(size);
  defined_.assign(size, 1);
  pointers_.clear();
  return bytes_.data();
}

Value Store::read(std::size_t offset, unsigned size) const {
  if (std::memchr(&defined_[offset], 0, size) == nullptr) {
    Word bits = 0;
    std::memcpy(&bits, &bytes_[offset], size);
    return Value::number(bits);
  }
  for (const auto& [at, pointer] : pointers_) {
    if (at == offset && size == sizeof(Word)) return pointer;
  }
  return {};
}

void Store::write(std::size_t offset, unsigned size, Value value) {
  std::erase_if(pointers_, [&](const auto& stored) {
    return Range{stored.first, sizeof(Word)}.overlaps(offset, size);
  });
  std::memcpy(&bytes_[offset], &value.bits, size);
  std::memset(&defined_[offset], value.is_number() ? 1 : 0, size);
  if (value.is_in_frame() && size == sizeof(Word)) pointers_.emplace_back(offset, value);
}

}  // namespace jitcheck::bpf
