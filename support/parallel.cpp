#include "support/parallel.hpp"

#include <array>
#include <atomic>

#include "support/children.hpp"
#include "support/mapping.hpp"

namespace jitcheck {
namespace {

struct SharedResult {
  bool is_done;
  std::array<char, 1023> text;
};

}  // namespace

std::vector<std::optional<std::string>> map_in_forks(
    std::size_t count, unsigned jobs, const std::function<std::string(std::size_t)>& work) {
  const Mapping counter(sizeof(std::size_t), Mapping::Kind::shared_with_children);
  const Mapping table((count + 1) * sizeof(SharedResult), Mapping::Kind::shared_with_children);
  auto& next = *reinterpret_cast<std::atomic<std::size_t>*>(counter.data());
  auto* results = reinterpret_cast<SharedResult*>(table.data());
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      work(index).copy(results[index].text.data(), results[index].text.size() - 1);
      results[index].is_done = true;
    }
  };
  // A child that dies takes only its one index with it, and another takes its place.
  for (Children children; next < count || children.size() != 0;) {
    if (next < count && children.size() < jobs) {
      children.spawn(take_turns);
    } else {
      children.wait();
    }
  }
  std::vector<std::optional<std::string>> texts(count);
  for (std::size_t index = 0; index < count; ++index) {
    if (results[index].is_done) texts[index] = results[index].text.data();
  }
  return texts;
}

}  // namespace jitcheck
