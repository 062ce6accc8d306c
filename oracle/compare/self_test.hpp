// Shows, before each `check`, that the comparison can fail.
#pragma once

#include "oracle/compare/oracle.hpp"

namespace jitcheck::oracle {

const bpf::Case& self_test_case();

// Corrupts the code emitted for that case in several ways, and throws a ToolError unless the
// comparison sees each. Returns how many it tried: none if the case fails as it is.
std::size_t run_self_test(Oracle& oracle);

}  // namespace jitcheck::oracle
