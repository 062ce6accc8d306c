// The kernel memory that a hosted JIT allocates from.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "kernel/hosted/address_map.hpp"
#include "support/mapping.hpp"

namespace jitcheck::host {

// The heap and the text of a hosted JIT, by kernel address. It knows which bytes are allocated,
// and reuses none before reset().
class Memory {
 public:
  enum class Access : std::uint8_t { none, freed, read, write };

  Memory();

  void reset();

  // Zero if `area`, which is one of those in address_space.hpp, is full.
  Word allocate(const Range& area, Word size, Access access, std::uint8_t filler);
  // Allocates zeros at a fixed place in the linear map. They count as in use until reset().
  void place(Range range, Access access);
  // False if nothing is allocated at that address. The start of a block of the heap is poisoned.
  bool release(Word address);
  // Both take a set of ways to free memory, one a bit. A new allocation allows all.
  void limit_releases(Word allocation, unsigned allowed);
  [[nodiscard]] bool allows_release(Word allocation, unsigned used) const;
  // Makes the allocation that holds the address read-only.
  void lock(Word address) const;
  // As set_memory_ro() and set_memory_rw() do, for all text that is allocated in the range.
  void protect_text(Range range, Access access) const;
  [[nodiscard]] bool is_freed(Word address) const {
    return access_.data()[packed(address)] == static_cast<std::uint8_t>(Access::freed);
  }
  [[nodiscard]] bool allows(Access access, Word address, Word size) const;
  // Empty if the address is in none.
  [[nodiscard]] Range allocation_holding(Word address) const;
  [[nodiscard]] bool is_empty() const { return allocations_.empty(); }
  // The allocations to which no chain of pointers leads from any of `pointers`.
  [[nodiscard]] std::vector<Word> find_leaks(std::vector<Word> pointers) const;
  [[nodiscard]] Range used_part_of(const Range& area) const;

  [[nodiscard]] std::uint8_t* on_host(Word address) const {
    return field(address, 47, 1) != 0 ? bytes_.data() + (address - kWindow.start)
                                      : linear_bytes_.data() + (address - kLinearWindow.start);
  }
  // The inverse, for an address at which the host has faulted.
  [[nodiscard]] Word in_kernel(const void* pointer) const;
  [[nodiscard]] std::uint32_t word_at(Word address) const {
    std::uint32_t word = 0;
    std::memcpy(&word, on_host(address), sizeof word);
    return word;
  }
  void set_word(Word address, std::uint32_t word) const {
    std::memcpy(on_host(address), &word, sizeof word);
    flush(address, address + sizeof word);
  }

  // Makes the text from `start` to `end` visible to instruction fetches.
  void flush(Word start, Word end) const;
  [[nodiscard]] bool is_flushed(Word instruction) const;

 private:
  struct Allocation {
    Word size = 0;
    unsigned releases = ~0U;
  };

  static constexpr std::array kAreas{kHeap,   kNearText,        kFarText,
                                     kPerCpu, bpf::kRegionArea, bpf::kArrayArea};

  [[nodiscard]] static std::size_t area_of(Word address);
  // By area, and then the sum of them all.
  static constexpr auto kPackedStarts = [] {
    std::array<Word, kAreas.size() + 1> starts{};
    for (std::size_t area = 0; area < kAreas.size(); ++area)
      starts[area + 1] = starts[area] + kAreas[area].size;
    return starts;
  }();
  // Where an address in one of the areas lies in `access_` and in `flushed_`.
  [[nodiscard]] static Word packed(Word address);
  void mark(Word address, Word size, Access access) const;

  Mapping bytes_{kWindow.size, Mapping::Kind::reserved};
  Mapping linear_bytes_{kLinearWindow.size, Mapping::Kind::reserved};
  // These two have a byte for each byte of the areas, without the space between them.
  Mapping access_{kPackedStarts.back()};
  Mapping flushed_{kPackedStarts.back()};  // the bytes at their last flush
  std::array<Word, kAreas.size()> used_{};
  std::map<Word, Allocation> allocations_;
  std::vector<Range> placed_;
};

}  // namespace jitcheck::host
