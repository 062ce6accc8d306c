#include "arm64/disassembly.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <array>
#include <bit>

#include "arm64/machine.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::arm64 {

namespace {

LLVMDisasmContextRef disassembler_with(const char* features) {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64Disassembler();
  return LLVMCreateDisasmCPUFeatures("aarch64", "", features, nullptr, 0, nullptr, nullptr);
}

// Empty if that disassembler does not know the word.
std::string text_of(std::uint32_t word, LLVMDisasmContextRef context) {
  auto bytes = std::bit_cast<std::array<std::uint8_t, 4>>(word);
  std::array<char, 128> text{};
  if (LLVMDisasmInstruction(context, bytes.data(), bytes.size(), 0, text.data(), text.size()) == 0)
    return "";
  return join(split_words(text.data()), " ");
}

}  // namespace

std::string disassemble(std::uint32_t word) {
  static LLVMDisasmContextRef context = disassembler_with("+v8.9a");
  const std::string text = text_of(word, context);
  return text.empty() ? std::format(".inst {:#010x}", word) : text;
}

bool is_instruction(std::uint32_t word) { return !disassemble(word).starts_with(".inst"); }

bool is_base_instruction(std::uint32_t word) {
  static LLVMDisasmContextRef context = disassembler_with("");
  return !text_of(word, context).empty();
}

std::string register_name(unsigned number) {
  return number == kStackPointer ? "sp" : std::format("x{}", number);
}

}  // namespace jitcheck::arm64
