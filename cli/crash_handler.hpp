// Gives every abnormal end of jitcheck the exit status of an error. Otherwise a library that calls
// exit(1) would report a finding, and one that aborts would stop `git bisect run`.
#pragma once

#include "reports/model/report.hpp"

namespace jitcheck::cli {

// From now on exit(), abort(), a fault and SIGTERM print an error, as JSON too if `prints_json`,
// and end the process with `error_status`.
void install_crash_handler(ExitStatus error_status, bool prints_json);

// Lets exit() proceed, once the verdict is printed.
void allow_normal_exit();

}  // namespace jitcheck::cli
