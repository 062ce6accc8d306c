// From a journal's history to a report.
#pragma once

#include "reports/journal/history.hpp"

namespace jitcheck::journal {

// The shell command that runs a finding's case again. `tree_options` is shell text.
std::string replay_command(const fs::path& case_path, const std::string& tree_options);

// The entries in one state as findings, one for each bug, with paths below `directory`.
std::vector<FindingRecord> gather(const std::map<std::string, Entry>& entries, Entry::State state,
                                  const fs::path& directory);

// Makes rules name the findings that are listed, and not another way in which those show.
void point_to_findings(std::vector<RuleRecord>& rules, const std::vector<FindingRecord>& findings);

// What to say of the rules that are neither proved nor refuted.
std::optional<std::string> gap_in(const std::vector<RuleRecord>& rules);

void add_caveats(const Lineage& lineage, Report& report);

// All that an output directory says. `accepted` has the notes of findings that are in a baseline by
// now.
Report report_on(const fs::path& directory, const std::map<std::string, std::string>& accepted);

}  // namespace jitcheck::journal
