// Asks make what one of kbuild's makefiles builds.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace jitcheck::tree {

// The objects and directories that it puts into the kernel. The options are named without CONFIG_.
std::vector<std::string> targets_of(const std::string& makefile,
                                    const std::map<std::string, std::string>& configuration);

}  // namespace jitcheck::tree
