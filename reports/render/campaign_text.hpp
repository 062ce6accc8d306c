// Prints the review of a change and the history of an output directory.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::reports {

// What is fixed, what a change did, and how each commit of a series fared.
std::string print_changes(const Report& report);

// The runs and workers of a report that has a campaign.
std::string print_campaign(const Report& report);

// In UTC.
std::string print_time(std::uint64_t unix_time);

// Such as "pid 4:4026531836", for those that the kernel has.
std::vector<std::string> print_namespaces(const WorkerRecord& worker);

}  // namespace jitcheck::reports
