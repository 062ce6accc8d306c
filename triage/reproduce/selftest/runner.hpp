// The file for prog_tests/ of a selftest that needs the kernel module.
#pragma once

#include <span>

#include "kernel/guest/kernel_module.hpp"
#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::reproducers {

// Definitions of a C variable with that name.
std::string print_request(const std::string& name, const ModuleRequest& request);
std::string print_entries(const std::string& name, std::span<const ExpectedEntry> entries);

// What follows the file's first comment. `definitions` must have `static void run(int module)`,
// which may use SEND(request) and CHECK_LOG(entries).
std::string print_runner(const std::string& definitions);

// Those definitions, for a case of programs.
std::string print_run_of_programs(const Reproducer& reproducer);

}  // namespace jitcheck::reproducers
