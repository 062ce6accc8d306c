// Makes a JIT fit for `probe`: it keeps each local in memory, and calls its host as a line starts.
#pragma once

namespace llvm {
class Module;
}

namespace jitcheck::host {

// The line table gives this column to those calls, and to nothing else.
constexpr unsigned kPauseColumn = 0xffff;

// Before any pass has run.
void add_pauses(llvm::Module& module);

}  // namespace jitcheck::host
