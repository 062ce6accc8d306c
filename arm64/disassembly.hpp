// Prints A64 words as assembly, through LLVM's disassembler.
#pragma once

#include <cstdint>
#include <string>

namespace jitcheck::arm64 {

// Such as "ldr x7, [x27]"; ".inst 0x..." for a word that is no instruction.
std::string disassemble(std::uint32_t word);

bool is_instruction(std::uint32_t word);
// Of Armv8.0, which every arm64 CPU has.
bool is_base_instruction(std::uint32_t word);

// "x7" or "sp".
std::string register_name(unsigned number);

}  // namespace jitcheck::arm64
