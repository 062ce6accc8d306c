// Renders a report as one HTML page.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::reports {

// One page that loads nothing and runs no script. The report must have a campaign.
std::string as_html(const Report& report);

}  // namespace jitcheck::reports
