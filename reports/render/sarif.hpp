// Renders a report as SARIF, for code scanning.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::reports {

// SARIF 2.1.0, with paths from the root of the kernel tree.
std::string as_sarif(const Report& report);

}  // namespace jitcheck::reports
