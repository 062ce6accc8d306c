#include <algorithm>
#include <array>

#include "probe/tracers/tracers.hpp"

namespace jitcheck::probe {

std::string register_name(const Binary& binary, Word number) {
  constexpr std::array kFirstOfX86{"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"};
  if (binary.architecture() == Binary::Architecture::arm64)
    return number == 31 ? "sp" : std::format("x{}", number);
  return number < kFirstOfX86.size() ? kFirstOfX86[number] : std::format("r{}", number);
}

std::string describe_location(const Binary& binary, const Fetch& fetch) {
  const bool is_signed = fetch.type.is_signed() && !fetch.is_part_of_word();
  if (fetch.word.op == Formula::Op::constant && is_signed)
    return std::to_string(as_signed(fetch.value().number));
  const std::string text =
      print_formula(fetch.word, [&](const Formula& part, const std::string& operand) {
        if (part.op == Formula::Op::reg) return register_name(binary, part.number);
        if (part.op == Formula::Op::address) return name_of_address(binary, part.number);
        return std::format("*({}{} *){}", is_signed && &part == &fetch.word ? 's' : 'u',
                           part.number * 8, operand);
      });
  if (!fetch.is_part_of_word()) return fetch.is_string ? "the string at " + text : text;
  return std::format("bits {} to {} of {}", fetch.shift, fetch.shift + fetch.bits - 1, text);
}

const Symbol& anchor_for(const Binary& binary, Word address) {
  const std::vector<Symbol>& symbols = binary.symbols();
  auto after = std::ranges::upper_bound(symbols, address, {},
                                        [](const Symbol& each) { return each.range.start; });
  for (const auto nearest = after; after != symbols.begin(); --after) {
    const Symbol& symbol = after[-1];
    // A module's sections are loaded apart.
    if (symbol.section != nearest[-1].section) break;
    if (!symbol.is_padding() && binary.symbols_named(symbol.name) == 1) return symbol;
  }
  throw InputError("{}: no symbol with a name of its own lies at or before {}", binary.title(),
                   name_of_address(binary, address));
}

}  // namespace jitcheck::probe
