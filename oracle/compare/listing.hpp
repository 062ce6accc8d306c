// Lists a case beside the code that the JIT emits for it.
#pragma once

#include "oracle/compare/oracle.hpp"
#include "reports/model/listing.hpp"

namespace jitcheck::oracle {

// Each instruction with its code, and the failure marked in them. A case that the JIT does not
// compile has the instructions alone.
std::vector<ListingRecord> make_listing(const bpf::Case& test_case,
                                        const std::optional<Failure>& failure, Oracle& oracle);

}  // namespace jitcheck::oracle
