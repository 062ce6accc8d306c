// `suite`: runs the tests of the tree's own lib/test_bpf.c.
#pragma once

#include "check/options.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::check {

Report run_suite(const Options& options);

}  // namespace jitcheck::check
