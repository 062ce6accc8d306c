// A selftest for a case with attachments: its programs, in C, and the steps of its runner.
#pragma once

#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::reproducers {

// The function that programs attach to, whether the module has it or a BPF program.
constexpr const char* kSelftestTarget = "jitcheck_target";

// What follows the first comment of the file in progs/.
std::string print_attached_programs(const Reproducer& reproducer);

// The definitions for print_runner().
std::string print_run_of_steps(const Reproducer& reproducer);

}  // namespace jitcheck::reproducers
