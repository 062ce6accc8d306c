#include "fuzz/seen_features.hpp"

#include "support/error.hpp"

namespace jitcheck::fuzz {

void SeenFeatures::watch(std::span<std::uint8_t> counters) {
  Region& region =
      regions_.emplace_back(Region{counters, std::vector<std::uint8_t>(counters.size())});
  watched_ += counters.size();
  if (shared_.empty()) return;
  if (watched_ > shared_.size())
    throw ToolError("the JIT has over {} counters for coverage", shared_.size());
  region.shared = shared_.first(watched_).last(counters.size());
}

bool SeenFeatures::has_news(SeenBy scope) const {
  std::uint8_t news = 0;
  for (const auto& [counters, seen, shared] : regions_) {
    const bool asks_others = scope == SeenBy::any_worker && !shared.empty();
    const std::uint8_t* also_seen = asks_others ? shared.data() : seen.data();
    for (std::size_t index = 0; index < counters.size(); ++index)
      news |= counters[index] & ~(seen[index] | also_seen[index]);
  }
  return news != 0;
}

void SeenFeatures::add() {
  for (auto& [counters, seen, shared] : regions_) {
    for (std::size_t index = 0; index < counters.size(); ++index) {
      if (counters[index] == 0) continue;
      seen[index] = 0xff;
      if (!shared.empty()) shared[index] = 0xff;
    }
  }
}

void SeenFeatures::flatten() const {
  for (const Region& region : regions_) {
    for (std::uint8_t& count : region.counters) count = count != 0 ? 1 : 0;
  }
}

}  // namespace jitcheck::fuzz
