// Lists the files in which two trees differ.
#pragma once

#include <set>
#include <string>

#include "kernel/source/sources.hpp"

namespace jitcheck::tree {

// Added and removed files count too. What a build in place has left behind does not.
std::set<std::string> changed_files(const Sources& base, const Sources& tree);

}  // namespace jitcheck::tree
