// Renders a report as JSON. docs/command-line.md lists the keys.
#pragma once

#include <string>
#include <string_view>

#include "reports/model/presence.hpp"

namespace jitcheck::reports {

std::string as_json(const Report& report);
std::string as_json(const KnownBugs& known);

}  // namespace jitcheck::reports
