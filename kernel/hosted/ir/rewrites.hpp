// Tells the verifier's rewrites from its analysis, by what each function does with instructions.
#pragma once

#include <set>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace jitcheck::host {

// The verifier's entry, which calls its analysis and its rewrites in turn.
constexpr const char* kVerifierEntry = "bpf_check";

struct Rewrites {
  std::set<const llvm::Function*> all;
  // Those that change a program's length or call the JIT. They run only once the analysis is over.
  std::set<const llvm::Function*> patching;
};

// In the unoptimized IR of one file.
Rewrites find_rewrites(const llvm::Module& module);

// Has them tell the host when they begin, and of each error that they return as a constant.
void report_progress(llvm::Module& module, const Rewrites& rewrites);

}  // namespace jitcheck::host
