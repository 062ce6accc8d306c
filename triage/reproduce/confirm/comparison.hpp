// Compares what a real kernel did with what it must do, and with what the hosted one did.
#pragma once

#include <optional>
#include <string>

#include "kernel/guest/loader.hpp"
#include "oracle/compare/oracle.hpp"
#include "triage/reproduce/expectations.hpp"

namespace jitcheck::guest {

// How a finished run differs from the reference's: in its result, its regions, the arguments of its
// kfuncs or its report of a fault.
std::optional<std::string> difference_in(const GuestResult& run, const bpf::Case& for_kernel,
                                         const reproducers::Expectations& expected);

// Whether that word of an entry of the module's log is wrong, and how.
std::optional<std::string> difference_in(Word seen, const oracle::Expectation& expected,
                                         const std::string& who);

// For a fault that no run shows: whether the booted kernel's code has it too. `test_case` fails so
// on the hosted kernel, and the run has its programs.
std::optional<std::string> flaw_in_code(const GuestResult& run, const bpf::Case& test_case,
                                        const oracle::Failure& failure, oracle::Oracle& oracle);

// The line of a dead kernel's log that says why.
std::string death_in(const std::string& log);

}  // namespace jitcheck::guest
