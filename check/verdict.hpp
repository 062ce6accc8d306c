// The one place where a verdict and an exit status are decided. Commands only fill in a Report.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::check {

Verdict decide(const Report& report);

}  // namespace jitcheck::check
