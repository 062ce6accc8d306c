// The values of the hosted JIT's variables while it compiles a case.
#pragma once

#include "bpf/reference/lowering.hpp"
#include "kernel/hosted/build.hpp"
#include "probe/queries.hpp"
#include "reports/model/site.hpp"

namespace jitcheck::probe {

struct Compiling {
  const host::Build& build;
  std::string title;  // of the kernel
  const bpf::Case& test_case;
  const std::vector<bpf::LoweredProgram>& lowered;
};

inline std::string title_for(const std::string& kernel) { return "the hosted JIT of " + kernel; }

// Throws InputError.
Answer watch(const Compiling& job, const Spot& spot, const std::vector<Expression>& expressions);

// At the start of that line, the last time before the word at `address` was written; with no such
// word, the last time of all. Empty if the line cannot be probed.
std::vector<Reading> locals_at(const Compiling& job, const jitcheck::Site& line, Word address);

}  // namespace jitcheck::probe
