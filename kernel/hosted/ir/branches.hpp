// Recognizes LLVM's `br`, which is one class before LLVM 23 and two from then on.
#pragma once

#include <llvm/IR/Instruction.h>

namespace jitcheck::host {

inline bool is_br(const llvm::Instruction& instruction) {
  return llvm::StringRef(instruction.getOpcodeName()) == "br";
}

}  // namespace jitcheck::host
