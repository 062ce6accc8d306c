#include "bpf/case/helper_behaviour.hpp"

#include <algorithm>

#include "support/format.hpp"

namespace jitcheck::bpf {
namespace {

constexpr std::array kBehaviourNames{"seeded", "argument", "",      "stream",
                                     "lookup", "update",   "delete"};

}  // namespace

std::string print_behaviour(const Helper& helper) {
  if (helper.buffer != 0) return std::format("fill-r{}-r{}", helper.buffer, helper.size);
  return kBehaviourNames[static_cast<std::size_t>(helper.returns)];
}

std::optional<Helper> parse_behaviour(std::string_view word) {
  const auto* named = std::ranges::find(kBehaviourNames, word);
  if (named != kBehaviourNames.end())
    return Helper{static_cast<Helper::Returns>(named - kBehaviourNames.begin())};
  for (Register buffer = 1; buffer <= 5; ++buffer) {
    for (Register size = 1; size <= 5; ++size) {
      const Helper helper{.returns = Helper::Returns::stream, .buffer = buffer, .size = size};
      if (print_behaviour(helper) == word) return helper;
    }
  }
  return std::nullopt;
}

}  // namespace jitcheck::bpf
