// Prints a listing of BPF beside arm64.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::reports {

// A long function is cut to its ends and what is marked.
std::string print_listing(const std::vector<ListingRecord>& listing);

}  // namespace jitcheck::reports
