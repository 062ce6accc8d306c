// Accounts for changes to how the kernel builds the JIT.
#pragma once

#include "check/change/change.hpp"

namespace jitcheck::change {

// Adds gaps for a file of the JIT that kbuild no longer builds, for other compiler flags, and for
// changes to the JIT's entries in Kconfig. `files` are those in which the trees differ.
void compare_makefiles(const tree::Sources& base, const tree::Sources& tree,
                       const bpf::KernelOptions& options, const Names& files, Change& change);

}  // namespace jitcheck::change
