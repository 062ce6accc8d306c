#include "reports/render/markup.hpp"

#include <nlohmann/json.hpp>

#include "support/text.hpp"

namespace jitcheck::reports {

std::string escaped(std::string_view text) {
  constexpr const char* kReplacement = "\uFFFD";
  using nlohmann::json;
  // The JSON library mends broken UTF-8.
  std::string whole = json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
  for (const char* no_character : {"\xef\xbf\xbe", "\xef\xbf\xbf"})
    whole = replace_all(whole, no_character, kReplacement);
  std::string result;
  for (const char letter : whole) {
    const auto code = static_cast<unsigned char>(letter);
    if (std::string_view("<>&\"'").contains(letter)) {
      result += "&#" + std::to_string(code) + ";";
    } else if (code < ' ' && letter != '\n' && letter != '\t') {
      result += kReplacement;
    } else {
      result += letter;
    }
  }
  return result;
}

}  // namespace jitcheck::reports
