// The output directory and the baseline, as the options name them.
#pragma once

#include <map>
#include <set>

#include "bpf/case/case.hpp"
#include "check/options.hpp"
#include "support/files.hpp"

namespace jitcheck::check {

fs::path get_output_directory(const Options& options);

// Where `baseline add` puts a finding of that output directory.
fs::path get_accepted_directory(const Options& options, const fs::path& out);

// ID.rule accepts a finding that has no case, and holds the note.
constexpr const char* kRuleExtension = ".rule";
// In such a file, the names of the rules that it is accepted for follow this. A file without it
// accepts the finding for any rule.
constexpr std::string_view kRulesHeader = "\n-- rules\n";

struct Baseline {
  std::vector<bpf::Case> cases;
  std::map<std::string, std::set<std::string>> rules;  // by the id of a finding with no case
  std::map<std::string, std::string>
      notes;  // by the file's stem, which for an accepted finding is its id
};

Baseline read_baseline(const Options& options, const fs::path& out);

}  // namespace jitcheck::check
