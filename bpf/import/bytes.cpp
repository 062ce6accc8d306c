// Instructions as raw bytes, and in hex.
#include <bit>
#include <cstring>

#include "bpf/import/formats.hpp"
#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

std::optional<unsigned> hex_digit(char letter) {
  const std::size_t value = std::string_view("0123456789abcdef").find(letter);
  return value != std::string_view::npos ? std::optional<unsigned>(value) : std::nullopt;
}

bool append_hex(std::string_view word, std::string& bytes) {
  const bool is_number = word.starts_with("0x");
  if (is_number) word.remove_prefix(2);
  const std::size_t start = bytes.size();
  if (word.empty() || (word.size() % 2 != 0 && (!is_number || word.size() != 1))) return false;
  for (std::size_t at = 0; at < word.size(); at += 2) {
    const auto high = word.size() == 1 ? 0 : hex_digit(word[at]),
               low = hex_digit(word[std::min(at + 1, word.size() - 1)]);
    if (!high || !low) return false;
    bytes += static_cast<char>((*high * 16) + *low);
  }
  // A whole instruction, as a number.
  if (is_number && word.size() == 2 * sizeof(bpf::Slot))
    std::reverse(bytes.begin() + static_cast<std::ptrdiff_t>(start), bytes.end());
  return true;
}

Draft draft_from(std::string_view bytes) {
  if (bytes.size() % sizeof(bpf::Slot) != 0)
    throw bpf::InvalidCase(
        0, std::format("its {} bytes are not whole instructions of 8", bytes.size()));
  Draft draft{{{"main"}}};
  for (; !bytes.empty(); bytes.remove_prefix(sizeof(bpf::Slot))) {
    Word word = 0;
    std::memcpy(&word, bytes.data(), sizeof word);
    draft.programs[0].add(std::bit_cast<bpf::Slot>(word));
  }
  return draft;
}

}  // namespace

std::optional<std::string> bytes_in_hex(std::string_view text) {
  constexpr std::string_view kGaps = " \t\n,\"{};";
  std::string bytes;
  while (!text.empty()) {
    if (kGaps.contains(text.substr(0, 1))) {
      text.remove_prefix(1);
      continue;
    }
    if (text.starts_with("\\x")) text.remove_prefix(2);
    const std::string_view word = text.substr(0, text.find_first_of(" \t\n,\"{};\\"));
    if (!append_hex(word, bytes)) return std::nullopt;
    text.remove_prefix(word.size());
  }
  return bytes;
}

std::optional<Draft> read_hex(std::string_view text) {
  const auto bytes = bytes_in_hex(text);
  return bytes && !bytes->empty() ? std::optional(draft_from(*bytes)) : std::nullopt;
}

// Any program has an exit, which no text has.
std::optional<Draft> read_raw(std::string_view bytes) {
  constexpr std::string_view kExit("\x95\0\0\0\0\0\0\0", sizeof(bpf::Slot));
  for (std::size_t at = 0; at < bytes.size(); at += kExit.size()) {
    if (bytes.substr(at).starts_with(kExit)) return draft_from(bytes);
  }
  return std::nullopt;
}

}  // namespace jitcheck::importers
