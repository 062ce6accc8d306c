// Renders a report as text for a terminal.
#pragma once

#include <string>

#include "reports/model/report.hpp"

namespace jitcheck::reports {

// Its last line is the verdict.
std::string as_text(const Report& report);

}  // namespace jitcheck::reports
