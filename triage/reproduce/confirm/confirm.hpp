// `confirm`: reproduces a finding on a real kernel in QEMU.
#pragma once

#include "oracle/compare/oracle.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::guest {

// Runs the case, and its observable variants, on a real kernel from the oracle's tree. Throws
// reproducers::Inexpressible for a case that no real kernel can be given.
ConfirmRecord confirm(const bpf::Case& test_case, oracle::Oracle& oracle);

}  // namespace jitcheck::guest
