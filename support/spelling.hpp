// Suggests the name that the user may have meant.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jitcheck {

// "; the closest names are a, b", or nothing if there are no names.
std::string suggestion(std::string_view requested, std::vector<std::string_view> names);

}  // namespace jitcheck
