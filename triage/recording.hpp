// Turns a finding into the record and the file that are stored for it.
#pragma once

#include "reports/model/finding.hpp"
#include "support/files.hpp"
#include "triage/triage.hpp"

namespace jitcheck::triage {

// `options` are those of the kernel that it was found in. It has no command to replay it yet.
FindingRecord record_of(const Finding& finding, const fs::path& case_path,
                        const bpf::KernelOptions& options);

// With what went wrong as its note, unless it has one.
std::string case_text(const Finding& finding);

}  // namespace jitcheck::triage
