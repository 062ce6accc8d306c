// Fills paragraphs.
#pragma once

#include <string>
#include <string_view>

namespace jitcheck::reports {

// The words of `text` as whole lines, each after `indent`. Only a longer word passes `width`.
std::string wrapped(std::string_view text, std::string_view indent, std::size_t width);

}  // namespace jitcheck::reports
