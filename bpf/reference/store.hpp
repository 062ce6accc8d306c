// Memory as the reference interpreter keeps it.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "bpf/reference/trace.hpp"

namespace jitcheck::bpf {

// The bytes of a frame or region in the reference interpreter. It knows which are undefined, and
// gives back a frame pointer that was stored whole.
class Store {
 public:
  void reset_undefined(std::size_t size);
  // The caller fills the bytes.
  std::uint8_t* reset_defined(std::size_t size);

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] Value read(std::size_t offset, unsigned size) const;
  void write(std::size_t offset, unsigned size, Value value);

 private:
  Bytes bytes_;
  Bytes defined_;
  std::vector<std::pair<std::size_t, Value>> pointers_;
};

}  // namespace jitcheck::bpf
