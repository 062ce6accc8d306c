// Arguments after the fifth. A caller stores the sixth at r11-8, the seventh at r11-16 and so on,
// and its callee loads them from r11+8, r11+16 and so on. Where they really lie is up to the JIT.
#pragma once

#include <vector>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// How many stack arguments a function has.
struct StackArguments {
  unsigned incoming = 0;
  unsigned passed = 0;  // the most that one of its calls takes
  unsigned stored = 0;  // up to the last one that it stores

  [[nodiscard]] unsigned outgoing() const { return std::max(passed, stored); }
  [[nodiscard]] unsigned most() const { return std::max(incoming, outgoing()); }
};

// By function.
std::vector<StackArguments> count_stack_arguments(const Case& test_case, const Program& program);

// `index` counts the stack arguments from 0.
Instruction load_argument(Register dst, unsigned index);
Instruction store_argument(unsigned index, Register src);
Instruction store_constant_argument(unsigned index, std::int32_t imm);

// Gives each 64-bit load and store through r11 its form for stack arguments. The two have one
// encoding and one spelling, so only the reader of a whole program can tell which is meant.
void take_r11_for_arguments(Program& program);

// For a program as some kernel has lowered it. One that never writes r11 is from a kernel where
// that is the base of stack arguments, and where the auxiliary register has a higher number.
void renumber_kernel_registers(Program& program);

}  // namespace jitcheck::bpf
