// Additions to std::format.
#pragma once

#include <algorithm>
#include <array>
#include <format>
#include <string>
#include <string_view>

// libstdc++ precompiles this function for C++20 only. Instantiating it in format.cpp alone saves
// three seconds in every other translation unit.
#if _GLIBCXX_RELEASE == 16
extern template auto std::__format::__do_vformat_to<char, 1>(std::format_context::iterator,
                                                             std::string_view, std::format_context&)
    -> std::format_context::iterator;
#endif

namespace jitcheck {

// A string literal as a template argument.
template <std::size_t Size>
struct FormatLiteral {
  constexpr FormatLiteral(const char (&literal)[Size]) { std::ranges::copy(literal, text.begin()); }
  std::array<char, Size> text{};
};

// Formats each element of `elements` with `ElementFormat`, and puts `separator` between them.
template <FormatLiteral ElementFormat = "{}">
std::string join(auto&& elements, std::string_view separator) {
  std::string text;
  for (std::string_view prefix; const auto& element : elements) {
    text.append(prefix).append(std::format(ElementFormat.text.data(), element));
    prefix = separator;
  }
  return text;
}

// For a `format` that is not a constant expression.
std::string format_at_runtime(std::string_view format, const auto&... arguments) {
  return std::vformat(format, std::make_format_args(arguments...));
}

struct TemplateArgument {
  TemplateArgument(std::string_view placeholder, const auto& replacement)
      : name(placeholder), value(std::format("{}", replacement)) {}
  std::string_view name;
  std::string value;
};

// Replaces each @NAME@ in `text` by the value of that argument. Values are not searched again.
std::string fill_template(std::string_view text, std::initializer_list<TemplateArgument> arguments);

}  // namespace jitcheck
