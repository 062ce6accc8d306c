// `diff`: shows how the emitted code changes from the base, for given cases or for a sample.
#pragma once

#include "check/options.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::check {

Report diff_trees(const Options& options);

}  // namespace jitcheck::check
