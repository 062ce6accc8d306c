// Writes the C file that completes a hosted bpf(2): all that its objects use and none defines.
#pragma once

#include <set>

#include "kernel/hosted/ir/unit_object.hpp"
#include "kernel/hosted/machine_code.hpp"
#include "kernel/hosted/site_table.hpp"

namespace jitcheck::host {

// The file includes this one, the kernel's raw BTF.
constexpr const char* kBtfFile = "btf";

struct Runtime {
  std::string source;
  // Those of all the units, numbered as one.
  std::string site_table, coverage_points;
  // What the JIT's C and assembly files export, and no other file names.
  std::set<std::string> unused;
};

// Whether the kernel's function of that name is replaced by one that only returns zero.
bool is_idle_service(const std::string& function);

// `directories` are the units' own, from unit_object().
Runtime runtime_for(const std::vector<Unit>& units, const std::vector<fs::path>& directories,
                    const MachineCode& assembly);

}  // namespace jitcheck::host
