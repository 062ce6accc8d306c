// Finds the commit that has brought a bug into a tree, by running its case on earlier ones.
#pragma once

#include <set>

#include "bpf/case/case.hpp"
#include "kernel/source/git.hpp"

namespace jitcheck::check {

struct Introduction {
  // The case fails there as it records, and at each parent it passes or does not apply.
  std::optional<tree::Commit> commit;
  std::string remark;  // why there is none
};

// It bisects among the commits that touch `likely_files` first. The tree is only read.
Introduction find_introduction(const fs::path& root, const bpf::Case& test_case,
                               const bpf::KernelOptions& options,
                               std::set<std::string> likely_files);

}  // namespace jitcheck::check
