// Turns the kernel's IR into a shared library for this machine.
#pragma once

#include <vector>

#include "kernel/hosted/ir/link.hpp"
#include "kernel/source/sources.hpp"
#include "reports/model/site.hpp"

namespace jitcheck::host {

// The files that make_host_library() leaves in its directory.
constexpr const char* kLinkedIrFile = "jit.bc";
constexpr const char* kLibraryFile = "jit.so";
constexpr const char* kSiteTableFile = "sites";
constexpr const char* kFunctionListFile = "functions";

constexpr const char* kHookListFile = "hooks";
constexpr const char* kCoveragePointsFile = "points";

void add_source_text(std::vector<Site>& sites, const tree::Sources& sources);

// Links the units' IR, and compiles it for the host with coverage counters.
void make_host_library(const std::vector<fs::path>& units, const tree::Sources& sources,
                       Hosted hosted, const MachineCode& assembly, const fs::path& directory);

}  // namespace jitcheck::host
