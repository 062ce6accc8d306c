// Finds out which of the known bugs a tree still has.
#pragma once

#include "check/options.hpp"
#include "reports/model/presence.hpp"

namespace jitcheck::check {

KnownBugs look_for_known_bugs(const Options& options);

// Empty unless the directory of known bugs names that commit.
std::string subject_of(const std::string& commit, const Options& options);

}  // namespace jitcheck::check
