#include "probe/tracers/refusals.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "probe/placement.hpp"

namespace jitcheck::probe {
namespace {

struct Pattern {
  std::uint32_t mask = 0, bits = 0;

  [[nodiscard]] bool matches(std::uint32_t word) const { return (word & mask) == bits; }
};

constexpr Pattern kTrap{0xff000000, 0xd4000000};
constexpr Pattern kExclusiveAccess{0x3f800000, 0x08000000};
// The kernel's patterns for the two ends of an LL/SC sequence take in LDAR and STLR too.
constexpr Pattern kOpensSequence{0x3f400000, 0x08400000};
constexpr Pattern kClosesSequence{0x3f400000, 0x08000000};
constexpr std::array<Pattern, 3> kTouchesProcessorState{
    {{0xfff00000, 0xd5100000}, {0xfff8f01f, 0xd500401f}, {0xffffffe0, 0xd53b4220}}};
constexpr Word kLongestSequence = 128;  // bytes

// Zero, which no pattern matches, past the end.
std::uint32_t word_in(std::string_view code, Word offset) {
  std::uint32_t word = 0;
  if (offset + sizeof word <= code.size()) std::memcpy(&word, &code[offset], sizeof word);
  return word;
}

std::optional<Word> start_of_sequence_around(const Binary& binary, Word address) {
  const Symbol* symbol = binary.symbol_at(address);
  if (symbol == nullptr) return std::nullopt;
  const Word reach = std::min(kLongestSequence, address - symbol->range.start);
  const std::string_view code = binary.code_at(address - reach);
  for (Word back = 4; back <= reach; back += 4) {
    const std::uint32_t word = word_in(code, reach - back);
    if (kClosesSequence.matches(word)) break;
    if (kOpensSequence.matches(word)) return address - back;
  }
  return std::nullopt;
}

std::optional<std::string> why_arm64_refuses(const Binary& binary, Word address) {
  const std::uint32_t word = word_in(binary.code_at(address), 0);
  const auto is_here = [&](Pattern pattern) { return pattern.matches(word); };
  if (is_here(kTrap)) return "it is a trap";
  if (is_here(kExclusiveAccess)) return "it is an exclusive access";
  if (std::ranges::any_of(kTouchesProcessorState, is_here)) return "it uses the processor's state";
  if (binary.kind() == Binary::Kind::program) return std::nullopt;
  const std::optional<Word> start = start_of_sequence_around(binary, address);
  if (!start) return std::nullopt;
  return "it follows an exclusive or acquiring load at " + name_of_address(binary, *start);
}

}  // namespace

std::optional<std::string> why_refused(const Binary& binary, Word address) {
  if (binary.architecture() == Binary::Architecture::arm64)
    return why_arm64_refuses(binary, address);
  const std::string_view code = binary.code_at(address);
  if (code.starts_with("\xcc") || code.starts_with("\x0f\x0b")) return "it is a trap";
  return std::nullopt;
}

void drop_refused(const Binary& binary, std::vector<Site>& sites, std::vector<std::string>& notes) {
  const Site first = sites.front();
  std::vector<std::string> refusals;
  std::erase_if(sites, [&](const Site& site) {
    const std::optional<std::string> why = why_refused(binary, site.address);
    if (why)
      refusals.push_back(std::format("the kernel takes no probe at {}: {}",
                                     name_of_address(binary, site.address), *why));
    return why.has_value();
  });
  notes.append_range(refusals);
  if (!sites.empty()) return;
  std::vector<unsigned> taken;
  for (const auto& [line, starts] : first.instance->starts) {
    if (!why_refused(binary, starts.front())) taken.push_back(line);
  }
  throw InputError("{}{}", refusals.front(),
                   taken.empty() ? ""
                                 : ". The nearest lines that can be probed are " +
                                       nearest_lines(*first.function, taken, first.line));
}

}  // namespace jitcheck::probe
