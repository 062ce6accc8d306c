#include "kernel/hosted/ir/passes.hpp"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "support/error.hpp"

namespace jitcheck::host {

void run_passes(llvm::Module& module, const char* pipeline) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error =
      LLVMRunPasses(reinterpret_cast<LLVMModuleRef>(&module), pipeline, nullptr, options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) throw ToolError("LLVM: {}", LLVMGetErrorMessage(error));
}

DiagnosticLog::DiagnosticLog(llvm::LLVMContext& context) : context_(context) {
  const auto collect = [](LLVMDiagnosticInfoRef diagnostic, void* text) {
    char* message = LLVMGetDiagInfoDescription(diagnostic);
    static_cast<std::string*>(text)->append(message).append("\n");
    LLVMDisposeMessage(message);
  };
  LLVMContextSetDiagnosticHandler(reinterpret_cast<LLVMContextRef>(&context_), collect, &text_);
}

DiagnosticLog::~DiagnosticLog() {
  LLVMContextSetDiagnosticHandler(reinterpret_cast<LLVMContextRef>(&context_), nullptr, nullptr);
}

}  // namespace jitcheck::host
