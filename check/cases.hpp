// `run`: runs the cases that the user names, or one case for `git bisect`.
#pragma once

#include "check/options.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::check {

Report run_cases(const Options& options);

}  // namespace jitcheck::check
