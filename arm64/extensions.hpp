// What an A64 word needs of the CPU, and which words stop its speculation.
#pragma once

#include <cstdint>
#include <span>

#include "support/word.hpp"

namespace jitcheck::arm64 {

// LDAPUR, STLUR and their narrower forms.
template <class W>
auto needs_lrcpc2(const W& word) {
  return equal(word & 0x3f200c00, 0x19000000);
}

enum class Extension : std::uint8_t { none, lrcpc, lrcpc2, other };

// The extension of Armv8.0 that an instruction belongs to. LSE and SB count as none, since
// execute() and its callers check those.
Extension extension_of(std::uint32_t word);

// The architecture accepts SB, or a DSB for all kinds of access and then an ISB. A branch among the
// words could go round those.
bool stops_speculation(std::span<const std::uint32_t> words);

}  // namespace jitcheck::arm64
