// Prints one finding as text.
#pragma once

#include <string>

#include "reports/model/report.hpp"

namespace jitcheck::reports {

// Such as "new" or "known (fixed by COMMIT)".
std::string novelty_of(const FindingRecord& finding);

// One line, for the moment at which it is found.
std::string headline(const FindingRecord& finding);

// The indented lines below that. `in_full` adds values, call chains and a known finding's cause.
std::string print_details(const FindingRecord& finding, const Report& report, bool in_full);

// Where it began, and the lines to blame. `in_full` gives all of them, with their callers.
std::string print_blames(const FindingRecord& finding, bool in_full);

}  // namespace jitcheck::reports
