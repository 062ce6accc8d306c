// Renders a report as JUnit XML.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::reports {

// A test for each finding and rule, and one for the fuzzing. Only what is new is a failure.
std::string as_junit(const Report& report);

}  // namespace jitcheck::reports
