// Sends the kernel's calls to the glue's stand-ins. glue/glue.h says how those are declared.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace llvm {
class CallBase;
class FunctionType;
class Module;
class Value;
}  // namespace llvm

namespace jitcheck::host {

// The prefix of a glue function that takes the place of a kernel function.
constexpr std::string_view kStubPrefix = "jitcheck_stub_";
// And of one that is called just before it.
constexpr std::string_view kObserverPrefix = "jitcheck_before_";

// By their names, prefix included.
using StubTypes = std::map<std::string, llvm::FunctionType*>;

void add_stubs(const llvm::Module& glue, StubTypes& stubs);
void redirect_to_stubs(llvm::Module& module, const StubTypes& stubs);

std::vector<llvm::CallBase*> calls_in(llvm::Module& module);
// Puts `result` in the place of a call, or zero if it is of no use as one.
void replace_call(llvm::CallBase& call, llvm::Value* result);
// Puts a trap in its place, which tells the host what is missing.
void call_unsupported(llvm::CallBase& call, const std::string& what);

}  // namespace jitcheck::host
