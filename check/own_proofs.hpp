// `prove FILE…`: the user's own rules and programs.
#pragma once

#include "check/options.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::check {

Report prove_files(const Options& options);

}  // namespace jitcheck::check
