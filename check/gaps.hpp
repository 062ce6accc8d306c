// Puts what was not checked into a few sentences, and leaves out what the user has waived.
#pragma once

#include <string>
#include <vector>

#include "check/change/change.hpp"
#include "reports/journal/records.hpp"

namespace jitcheck::check {

// Gaps, and a caveat if a waiver matches a name or its file. Each gap starts with `reason`.
std::vector<journal::Record> records_for_gaps(const std::string& reason, change::NamesByFile names,
                                              const std::vector<std::string>& waivers);

}  // namespace jitcheck::check
