#include "support/format.hpp"

#include <ranges>

#include "support/error.hpp"

#if _GLIBCXX_RELEASE == 16
template auto std::__format::__do_vformat_to<char, 1>(std::format_context::iterator,
                                                      std::string_view, std::format_context&)
    -> std::format_context::iterator;
#endif

namespace jitcheck {

std::string fill_template(std::string_view text,
                          std::initializer_list<TemplateArgument> arguments) {
  std::string filled;
  for (const auto [index, characters] : text | std::views::split('@') | std::views::enumerate) {
    const std::string_view part(characters);
    const auto* argument = std::ranges::find(arguments, part, &TemplateArgument::name);
    if (index % 2 == 1 && argument == arguments.end()) throw ToolError("@{}@ has no value", part);
    filled += index % 2 == 1 ? argument->value : part;
  }
  return filled;
}

}  // namespace jitcheck
