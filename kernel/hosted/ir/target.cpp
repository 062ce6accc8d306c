#include "kernel/hosted/ir/target.hpp"

#include <llvm-c/Core.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "bpf/case/environment.hpp"
#include "kernel/hosted/ir/passes.hpp"
#include "kernel/hosted/ir/stubs.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// Without labels and directives.
std::vector<std::string_view> instructions_in(std::string_view assembly) {
  std::vector<std::string_view> instructions;
  for (const std::string_view line :
       split_lines(assembly.substr(0, assembly.find(".pushsection")))) {
    const std::string_view code =
        trim(line.substr(line.find(':') < line.find('$') ? line.find(':') + 1 : 0));
    if (!code.empty() && !code.starts_with('.')) instructions.push_back(code);
  }
  return instructions;
}

// An access such as "stlrh ${1:w}, $0": nothing here runs concurrently, and user space is the host.
bool replace_access(llvm::CallBase& call, std::string_view instruction) {
  const std::string_view mnemonic = split_words(instruction)[0];
  const bool stores = mnemonic.starts_with("stlr") || mnemonic.starts_with("sttr");
  const auto* pointer = std::find_if(call.arg_begin(), call.arg_end(), [](const llvm::Use& each) {
    return each->getType()->isPointerTy();
  });
  if ((!stores && !mnemonic.starts_with("ldar")) || pointer == call.arg_end()) return false;
  llvm::IRBuilder<> builder(&call);
  const unsigned whole = instruction.contains(":w}") ? 32 : 64;
  llvm::Type* type =
      builder.getIntNTy(mnemonic.ends_with('b') ? 8 : (mnemonic.ends_with('h') ? 16 : whole));
  if (!stores) {
    replace_call(call, builder.CreateLoad(type, *pointer));
    return true;
  }
  const auto* value = std::find_if(call.arg_begin(), call.arg_end(), [](const llvm::Use& each) {
    return each->getType()->isIntegerTy();
  });
  if (value == call.arg_end()) return false;
  builder.CreateStore(builder.CreateZExtOrTrunc(*value, type), *pointer);
  replace_call(call, nullptr);
  return true;
}

}  // namespace

void remove_target(llvm::Module& module) {
  // The C API has kept its signatures, where the C++ API has not.
  LLVMSetTarget(llvm::wrap(&module), "");
  for (const char* name : {"llvm.used", "llvm.compiler.used"}) {
    if (auto* kept = module.getNamedGlobal(name)) kept->eraseFromParent();
  }
  for (llvm::GlobalObject& object : module.global_objects()) object.setSection("");
  for (llvm::Function& function : module) {
    for (const llvm::Attribute attribute : function.getAttributes().getFnAttrs()) {
      if (attribute.isStringAttribute()) function.removeFnAttr(attribute.getKindAsString());
    }
  }
}

std::string assembly_in(llvm::Module& module) {
  std::size_t length = 0;
  const char* text = LLVMGetModuleInlineAsm(llvm::wrap(&module), &length);
  return {text, length};
}

void set_assembly(llvm::Module& module, const std::string& text) {
  LLVMSetModuleInlineAsm2(llvm::wrap(&module), text.data(), text.size());
}

void fold_constants(llvm::Module& module) {
  run_passes(module,
             "always-inline,function(sroa,instsimplify,lower-constant-intrinsics,lower-expect,sccp,"
             "simplifycfg),globaldce");
}

void replace_assembly(llvm::CallBase& call, const llvm::InlineAsm& assembly) {
  const std::string_view text = assembly.getAsmString();
  const auto instructions = instructions_in(text);
  if (text.contains("brk ")) {
    llvm::IRBuilder<> builder(&call);
    // The code goes on after a WARN, but not after a BUG.
    const bool goes_on = !llvm::isa_and_nonnull<llvm::UnreachableInst>(call.getNextNode());
    builder.CreateCall(call.getModule()->getOrInsertFunction(
                           "jitcheck_host_warn", builder.getVoidTy(), builder.getInt32Ty()),
                       {builder.getInt32(goes_on ? 1 : 0)});
    replace_call(call, nullptr);
  } else if (trim(text).empty()) {  // a compiler barrier, perhaps hiding a value
    replace_call(call, call.arg_empty() ? nullptr : call.getArgOperand(0));
  } else if (trim(text).starts_with("dmb ") && instructions.size() == 1) {
    replace_call(call, nullptr);
  } else if (instructions.size() != 1 || !replace_access(call, instructions[0])) {
    call_unsupported(call, std::format("the assembly {} in {}()", excerpt(text),
                                       call.getFunction()->getName().str()));
  }
}

void place_at(llvm::GlobalValue& value, Word address) {
  auto* number = llvm::ConstantInt::get(llvm::Type::getInt64Ty(value.getContext()), address);
  value.replaceAllUsesWith(llvm::ConstantExpr::getIntToPtr(number, value.getType()));
}

void place_kernel_symbols(llvm::Module& module) {
  for (const auto& [name, address] :
       {std::pair{"__bpf_call_base", bpf::kCallBase},
        {"arch_bpf_timed_may_goto", bpf::helper_address(bpf::kTimedMayGotoId)},
        {"jiffies", bpf::kJiffiesAddress}}) {
    if (auto* value = module.getNamedValue(name)) place_at(*value, address);
  }
}

}  // namespace jitcheck::host
