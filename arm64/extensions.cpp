#include "arm64/extensions.hpp"

#include "arm64/disassembly.hpp"
#include "arm64/effects.hpp"

namespace jitcheck::arm64 {

Extension extension_of(std::uint32_t word) {
  constexpr std::uint32_t kLdaprMask = 0x3ffffc00, kLdapr = 0x38bfc000;
  if (needs_lrcpc2(Word{word})) return Extension::lrcpc2;
  if ((word & kLdaprMask) == kLdapr) return Extension::lrcpc;
  const bool is_modelled = effects_of(word).outcome != Outcome::unknown;
  return is_modelled || is_base_instruction(word) ? Extension::none : Extension::other;
}

bool stops_speculation(std::span<const std::uint32_t> words) {
  constexpr std::uint32_t kDomain = 0xc00, kFullDsb = 0xd503339f, kOption = 0xf00,
                          kIsb = 0xd50330df;
  bool has_dsb = false;
  for (const std::uint32_t word : words) {
    if (effects_of(word).branch != Branch::none) return false;
    if (word == kSpeculationBarrier || (has_dsb && (word & ~kOption) == kIsb)) return true;
    has_dsb = has_dsb || (word & ~kDomain) == kFullDsb;
  }
  return false;
}

}  // namespace jitcheck::arm64
