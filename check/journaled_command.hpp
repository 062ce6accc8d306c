// Keeps `report` from saying PASS after a `check`, `fuzz` or `prove` that did not.
#pragma once

#include <functional>

#include "check/options.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::check {

// Adds a gap to the journal's latest run, in case this process dies before it begins its own.
void mark_results_as_superseded(const Options& options);

// Calls `command` with SIGINT and SIGTERM turned into a gap. If `command` throws, this records the
// error in the output directory's journal, where possible, and rethrows it.
Report run_journaled(const Options& options, const std::function<Report()>& command);

}  // namespace jitcheck::check
