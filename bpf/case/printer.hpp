// Prints instructions and cases, in the syntax of the verifier's log.
#pragma once

#include <string>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

constexpr unsigned kCaseFormatVersion = 4;

// In the syntax of the verifier's log.
std::string print_instruction(const Case& test_case, Location at);

struct PrintedInstruction {
  std::int64_t slot = 0;  // from the start of the program
  std::string text;
};

// All of a program's, by function.
std::vector<std::vector<PrintedInstruction>> print_instructions(const Case& test_case,
                                                                std::uint16_t program);

// Fills in a spelling like those of Form.
std::string spell(const Instruction& instruction, std::string_view spelling,
                  std::string_view target, std::string_view name = "");

// The settings that are not the default, such as "lse: off".
std::vector<std::string> print_machine(const Machine& machine);

// Such as "main+3: r0 = r1", counting slots from the start of the program as the verifier does.
std::string describe(const Case& test_case, Location at);

// Text that parse_case() reads back to an equal case.
std::string print_case(const Case& test_case);

}  // namespace jitcheck::bpf
