// Starts from memory as a run has left it. This makes a case no smaller, so it is tried only once.
#include <cstring>

#include "bpf/case/environment.hpp"
#include "bpf/reference/interpreter.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {

std::optional<bpf::Case> with_memory_at(const bpf::Case& test_case,
                                        const bpf::TreeFeatures& features, std::uint32_t step) try {
  bpf::Case advanced = test_case;
  const bpf::Reference reference = interpret(test_case, features);
  for (const bpf::Event& event : reference.traces[0].events) {
    const bool writes =
        event.type == bpf::Event::Type::write || event.type == bpf::Event::Type::atomic;
    if (!writes || event.step >= step || !event.address.is_number() || !event.value.is_number())
      continue;
    for (std::size_t index = 0; index < advanced.regions.size(); ++index) {
      bpf::Bytes& bytes = advanced.regions[index].bytes;
      const Range region{bpf::region_address(index), bytes.size()};
      if (region.holds(event.address.bits, event.size))
        std::memcpy(&bytes[event.address.bits - region.start], &event.value.bits, event.size);
    }
  }
  interpret(advanced, features);
  return advanced != test_case ? std::optional(advanced) : std::nullopt;
} catch (const bpf::InvalidCase&) {
  return std::nullopt;
}

}  // namespace jitcheck::triage
