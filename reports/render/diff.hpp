// How emitted code changes from one tree to another.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::reports {

std::string print_diffs(const std::vector<DiffRecord>& diffs);

// One example for each way in which the operations change, the commonest first.
std::string print_kinds_of_change(const std::vector<DiffRecord>& diffs);

// One line, with the counts of instructions.
std::string sum_up(const std::vector<DiffRecord>& diffs);

}  // namespace jitcheck::reports
