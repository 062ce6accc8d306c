// Accounts for changes outside the files that are run, such as to the functions that jitcheck
// stands in for, and to the JIT's callers.
#pragma once

#include "check/change/change.hpp"
#include "check/change/jit_code.hpp"

namespace jitcheck::change {

struct TreePair {
  const tree::Sources& base;
  const tree::Sources& tree;
  bpf::KernelOptions options;
};

// Compiles each file that may bear on the JIT, in both trees, and adds a gap for each function that
// does and has changed. `files` are those in which the trees differ.
void compare_other_files(const TreePair& trees, const JitCode& jit, const Names& files,
                         Change& change);

}  // namespace jitcheck::change
