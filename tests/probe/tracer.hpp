// Stands in for the kernel's uprobes, on a child of this process. x86-64 only.
#pragma once

#include <string>
#include <vector>

#include "support/files.hpp"

namespace jitcheck::tests {

struct TracedHit {
  std::size_t definition = 0;
  std::vector<std::int64_t> values;
};

// Runs the program under these lines of uprobe_events.
std::vector<TracedHit> trace(const fs::path& program, const std::vector<std::string>& definitions);

}  // namespace jitcheck::tests
