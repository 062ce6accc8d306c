// Large areas of anonymous memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jitcheck {

// Zeroed anonymous memory that costs nothing until it is touched.
class Mapping {
 public:
  enum class Kind : std::uint8_t { reserved, own, shared_with_children };

  explicit Mapping(std::size_t size, Kind kind = Kind::own);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  // Makes part of a reserved mapping usable.
  void open(std::size_t offset, std::size_t size) const;

  [[nodiscard]] std::uint8_t* data() const { return data_; }

 private:
  std::uint8_t* data_;
  std::size_t size_;
};

}  // namespace jitcheck
