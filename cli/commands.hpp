// The commands that need only a few lines. The others are in check/.
#pragma once

#include "check/options.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::cli {

using Command = Report (*)(const check::Options&);

Report check_command(const check::Options& options);
Report confirm_command(const check::Options& options);
Report draft_command(const check::Options& options);
Report explain_command(const check::Options& options);
Report export_command(const check::Options& options);
Report fixes_command(const check::Options& options);
Report fuzz_command(const check::Options& options);
Report info_command(const check::Options& options);
Report merge_command(const check::Options& options);
Report minimize_command(const check::Options& options);
Report probe_command(const check::Options& options);
Report prove_command(const check::Options& options);
Report report_command(const check::Options& options);

// Throws InputError if the output would overwrite the case.
void require_other_than_case(const check::Options& options);

}  // namespace jitcheck::cli
