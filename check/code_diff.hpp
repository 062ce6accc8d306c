// Compares the code that two JITs emit for one case.
#pragma once

#include "oracle/compare/oracle.hpp"
#include "reports/model/listing.hpp"

namespace jitcheck::check {

DiffRecord make_diff(std::string name, const bpf::Case& test_case, oracle::Oracle& before,
                     oracle::Oracle& after);

}  // namespace jitcheck::check
