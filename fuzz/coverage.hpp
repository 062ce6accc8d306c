// Collects the line and branch coverage of the hosted JIT.
#pragma once

#include <span>

#include "generators/instruction_set.hpp"
#include "kernel/hosted/build.hpp"
#include "kernel/hosted/hosted_jit.hpp"
#include "kernel/hosted/library.hpp"
#include "reports/model/coverage.hpp"

namespace jitcheck::fuzz {

// Of the JIT's own files. A line or branch counts as reached if it was in any of the builds.
CoverageRecord measure_coverage(const host::Build& build,
                                std::span<const host::Library* const> libraries);

// Each build that cases for these machines can use, on either way.
std::vector<const host::Library*> load_libraries(host::HostedJit& jit,
                                                 const generators::Machines& machines);

}  // namespace jitcheck::fuzz
