#include "probe/spot.hpp"

#include <algorithm>

#include "probe/expression.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {

Spot parse_spot(std::string_view text) {
  constexpr std::size_t kLongest = 4096;
  constexpr Word kLastLine = 100'000'000;
  const auto refuse = [&](const char* why) {
    return InputError("{}: {}; write FUNC, FUNC:LINE, FUNC@FILE:LINE, FILE:LINE or FUNC+OFFSET",
                      excerpt(text), why);
  };
  if (text.size() > kLongest) throw refuse("it is longer than 4096 bytes");
  Spot spot;
  std::string_view name = trim(text);
  const std::size_t colon = name.rfind(':');
  const std::size_t plus = name.rfind('+');
  if (colon != std::string_view::npos) {
    const Word line = parse_number(trim(name.substr(colon + 1))).value_or(kLastLine);
    if (line >= kLastLine) throw refuse("what follows the colon is no line number");
    spot.line = line;
    name = trim(name.substr(0, colon));
  } else if (plus != std::string_view::npos && !name.contains("@")) {
    spot.offset = parse_number(trim(name.substr(plus + 1)));
    if (!spot.offset) throw refuse("what follows the plus is no offset");
    spot.function = trim(name.substr(0, plus));
    if (spot.function.empty()) throw refuse("it names no function");
    return spot;
  }
  if (name.ends_with("()")) name.remove_suffix(2);
  const std::string_view first = name.substr(0, name.find('@'));
  if (first.empty()) throw refuse("it names no function");
  if (std::ranges::all_of(first, is_name_letter)) {
    spot.function = first;
    spot.file = name.substr(std::min(name.size(), first.size() + 1));
  } else if (spot.line == 0) {
    throw refuse("it is neither a function's name nor a file with a line");
  } else {
    spot.file = name;
  }
  return spot;
}

}  // namespace jitcheck::probe
