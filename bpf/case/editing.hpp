// Edits that keep a case's indexes consistent.
#pragma once

#include <cstddef>
#include <functional>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// Jumps into the removed instructions go to the one after them.
void erase_instructions(Function& function, std::size_t first, std::size_t count);

using Code = std::vector<Instruction>;

// Puts `prefix` first, and in place of each instruction what `expand(index, code)` appends. All
// jumps name old indexes, and land where that instruction's replacement starts. A replacement
// inherits the line.
void rewrite(Function& function, Code prefix,
             const std::function<void(std::uint32_t, Code&)>& expand);

// No jump leads into the prefix.
void prepend(Function& function, Code prefix);

void replace_instruction(Function& function, std::uint32_t index, const Code& replacement);

// The instructions that can run next in the same function.
std::vector<std::uint32_t> successors(const Function& function, std::uint32_t index);

// By instruction: whether any path from the function's start leads there.
std::vector<bool> reachable(const Function& function);
void erase_unreachable(Function& function);

// Exchanges it with the first, but for their names.
void start_in_program(Case& test_case, std::uint32_t program);

// Makes one input the only one, with its bytes in the regions.
void keep_only_input(Case& test_case, std::size_t index);

// As the verifier does for a program that throws and has none: it returns what was thrown.
void add_default_exception_callback(Program& program);

// Removes the programs, functions, arrays, regions and helpers that nothing refers to.
void remove_unreferenced(Case& test_case);

}  // namespace jitcheck::bpf
