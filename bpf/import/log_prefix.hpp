// Removes what CI services, dmesg and syslog add to the lines of a log.
#pragma once

#include <string>
#include <string_view>

namespace jitcheck::importers {

std::string strip_colour_codes(std::string_view line);

// Returns `line`, which is in lower case, without ANSI colour codes and without everything up to
// the end of a leading timestamp.
std::string strip_log_prefix(std::string_view line);

}  // namespace jitcheck::importers
