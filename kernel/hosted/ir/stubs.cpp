#include "kernel/hosted/ir/stubs.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace jitcheck::host {
namespace {

// Returns null if the glue has no function with that prefix for the callee.
llvm::Value* call_glue_before(llvm::CallBase& call, std::string_view prefix,
                              const StubTypes& stubs) {
  const std::string name = std::string(prefix) + call.getCalledOperand()->getName().str();
  const auto stub = stubs.find(name);
  if (stub == stubs.end()) return nullptr;
  std::vector<llvm::Value*> unused(call.arg_begin(), call.arg_end());
  std::vector<llvm::Value*> arguments;
  for (llvm::Type* type : stub->second->params()) {
    const auto next = std::ranges::find(unused, type, &llvm::Value::getType);
    arguments.push_back(next != unused.end() ? *next : llvm::Constant::getNullValue(type));
    if (next != unused.end()) unused.erase(next);
  }
  return llvm::IRBuilder<>(&call).CreateCall(
      call.getModule()->getOrInsertFunction(name, stub->second), arguments);
}

}  // namespace

void add_stubs(const llvm::Module& glue, StubTypes& stubs) {
  for (const llvm::Function& function : glue) {
    if (function.getName().starts_with(kStubPrefix) ||
        function.getName().starts_with(kObserverPrefix))
      stubs[function.getName().str()] = function.getFunctionType();
  }
}

void redirect_to_stubs(llvm::Module& module, const StubTypes& stubs) {
  for (llvm::CallBase* call : calls_in(module)) {
    if (!llvm::isa<llvm::Function>(call->getCalledOperand())) continue;
    call_glue_before(*call, kObserverPrefix, stubs);
    if (llvm::Value* result = call_glue_before(*call, kStubPrefix, stubs))
      replace_call(*call, result);
  }
}

std::vector<llvm::CallBase*> calls_in(llvm::Module& module) {
  std::vector<llvm::CallBase*> calls;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) calls.push_back(call);
    }
  }
  return calls;
}

void replace_call(llvm::CallBase& call, llvm::Value* result) {
  llvm::IRBuilder<> builder(&call);
  llvm::Type* type = call.getType();
  if (!type->isVoidTy()) {
    if (result != nullptr && type->isIntegerTy() && result->getType()->isIntegerTy())
      result = builder.CreateZExtOrTrunc(result, type);
    const bool fits = result != nullptr && result->getType() == type;
    call.replaceAllUsesWith(fits ? result : llvm::Constant::getNullValue(type));
  }
  if (auto* asm_goto = llvm::dyn_cast<llvm::CallBrInst>(&call)) {
    for (llvm::BasicBlock* label : asm_goto->getIndirectDests())
      label->removePredecessor(call.getParent());
    builder.CreateBr(asm_goto->getDefaultDest());
  }
  call.eraseFromParent();
}

void call_unsupported(llvm::CallBase& call, const std::string& what) {
  llvm::IRBuilder<> builder(&call);
  const auto host = call.getModule()->getOrInsertFunction("jitcheck_host_unsupported",
                                                          builder.getVoidTy(), builder.getPtrTy());
  builder.CreateCall(host, {builder.CreateGlobalString(what)});
  replace_call(call, nullptr);
}

}  // namespace jitcheck::host
