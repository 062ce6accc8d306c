// Knows, before libFuzzer does, whether a test has reached anything new.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace jitcheck::fuzz {

// A feature is a counter that is not zero. How often a JIT takes a branch says little but how long
// the program is, and to count that would fill the corpus with long, slow programs.
class SeenFeatures {
 public:
  // Workers that watch the same counters in the same order may share a table, which starts as
  // zeros. They need no lock: a race only makes two of them keep a case for one feature.
  explicit SeenFeatures(std::span<std::uint8_t> shared_table = {}) : shared_(shared_table) {}

  // The counters must outlive this.
  void watch(std::span<std::uint8_t> counters);

  enum class SeenBy : std::uint8_t { this_worker, any_worker };
  [[nodiscard]] bool has_news(SeenBy scope) const;
  void add();
  // Brings each count down to one, so that libFuzzer sees the same features.
  void flatten() const;

 private:
  struct Region {
    std::span<std::uint8_t> counters;
    std::vector<std::uint8_t> seen;  // all ones for each counter that was
    std::span<std::uint8_t> shared;  // likewise; empty if there is no table
  };
  std::vector<Region> regions_;
  std::span<std::uint8_t> shared_;
  std::size_t watched_ = 0;
};

}  // namespace jitcheck::fuzz
