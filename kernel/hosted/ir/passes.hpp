// The parts of LLVM's pass machinery that jitcheck needs. Their headers are slow to compile.
#pragma once

#include <string>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace jitcheck::host {

// `pipeline` is in the syntax of opt -passes.
void run_passes(llvm::Module& module, const char* pipeline);

// Collects LLVM's messages while it lives. By default an error would end the process.
class DiagnosticLog {
 public:
  explicit DiagnosticLog(llvm::LLVMContext& context);
  DiagnosticLog(const DiagnosticLog&) = delete;
  DiagnosticLog& operator=(const DiagnosticLog&) = delete;
  ~DiagnosticLog();

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  llvm::LLVMContext& context_;
  mutable std::string text_;
};

}  // namespace jitcheck::host
