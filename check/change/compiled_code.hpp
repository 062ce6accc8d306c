// Accounts for the differences in the files that make up the JIT.
#pragma once

#include "check/change/change.hpp"
#include "check/change/jit_code.hpp"

namespace jitcheck::change {

// What a change does to the code that is run. Two builds with the same edits test the same change.
using HostedEdits = std::multiset<std::string>;

// Adds the changed and deleted lines of hosted functions, and a gap for any other difference that
// bears on the JIT. `files` are those in which the trees differ.
HostedEdits compare_code(const JitCode& base, const JitCode& tree, const Names& files,
                         Change& change);

}  // namespace jitcheck::change
