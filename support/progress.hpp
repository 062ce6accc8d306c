// What jitcheck says on stderr while it works. Control characters are escaped.
#pragma once

#include <string_view>

namespace jitcheck {

// A line that stays.
void say(std::string_view line);

// A line that the next one replaces on a terminal. In a log it is printed every half minute.
void show_status(std::string_view line);
void clear_status();

}  // namespace jitcheck
