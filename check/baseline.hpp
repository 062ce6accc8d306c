// `baseline add`: makes a finding of an output directory known. It only reads the journal, so a
// campaign may be running on that directory.
#pragma once

#include "check/options.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::check {

Report accept_finding(const Options& options);

}  // namespace jitcheck::check
