// The memory that a hosted kernel allocates as it boots, such as the index of its BTF. It lies at
// host addresses, so that every Host finds it, and it lasts as long as the library.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::host {

class BootHeap {
 public:
  bool is_open = true;

  // Zeroed.
  void* allocate(Word size) {
    std::vector<std::uint8_t> block(size + 1);
    std::uint8_t* start = block.data();
    blocks_.emplace(start, std::move(block));
    return start;
  }

  [[nodiscard]] bool holds(const void* block) const { return blocks_.contains(block); }
  [[nodiscard]] Word size_of(const void* block) const { return blocks_.at(block).size() - 1; }

  // Once the boot is over, each case must find all that it has left.
  void release(const void* block) {
    if (is_open) blocks_.erase(block);
  }

  [[nodiscard]] std::vector<Range> blocks() const {
    std::vector<Range> ranges;
    ranges.reserve(blocks_.size());
    for (const auto& [start, block] : blocks_)
      ranges.push_back({std::bit_cast<Word>(start), block.size() - 1});
    return ranges;
  }

 private:
  std::map<const void*, std::vector<std::uint8_t>> blocks_;
};

}  // namespace jitcheck::host
