// Takes out of the kernel's IR what only an arm64 kernel could run.
#pragma once

#include <string>

#include "support/word.hpp"

namespace llvm {
class CallBase;
class GlobalValue;
class InlineAsm;
class Module;
}  // namespace llvm

namespace jitcheck::host {

// The triple, the sections and the CPU's features.
void remove_target(llvm::Module& module);

// What the file has in asm statements outside its functions.
std::string assembly_in(llvm::Module& module);
void set_assembly(llvm::Module& module, const std::string& text);

// Clears away BUILD_BUG_ON and the branches on constants that guard assembly. It inlines only what
// the source forces, so the kernel's functions stay apart.
void fold_constants(llvm::Module& module);

// By what it does, if that is a WARN, a barrier or one plain access. Else by a trap that names it.
void replace_assembly(llvm::CallBase& call, const llvm::InlineAsm& assembly);

void place_at(llvm::GlobalValue& value, Word address);
// Those whose addresses emitted code uses, and the emulator knows.
void place_kernel_symbols(llvm::Module& module);

}  // namespace jitcheck::host
