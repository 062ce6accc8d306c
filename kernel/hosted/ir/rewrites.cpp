#include "kernel/hosted/ir/rewrites.hpp"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace jitcheck::host {
namespace {

constexpr std::array kPatchers{"bpf_patch_insn_data", "bpf_patch_insn_single", "bpf_remove_insns",
                               "bpf_int_jit_compile"};

// The JIT and the rewrites call these from other files, and they touch no instruction themselves.
constexpr std::array kServants{"bpf_jit_find_kfunc_model",
                               "bpf_get_kfunc_addr",
                               "bpf_jit_get_func_addr",
                               "bpf_prog_update_insn_ptrs",
                               "bpf_prog_fill_jited_linfo",
                               "bpf_insn_array_adjust",
                               "bpf_insn_array_adjust_after_remove",
                               "bpf_arch_uaddress_limit",
                               "bpf_arena_get_kern_vm_start",
                               "bpf_arena_get_user_vm_start"};

// Newer trees keep most rewrites here, with nothing else.
constexpr const char* kRewritesFile = "/fixups.c";

bool is_named_in(const llvm::Value& function, const auto& names) {
  return std::ranges::any_of(names, [&](const char* name) { return function.getName() == name; });
}

bool is_in_c_file(const llvm::Function& function) {
  return function.getSubprogram() != nullptr && !function.isDeclaration() &&
         function.getSubprogram()->getFilename().ends_with(".c");
}

bool writes_instruction(const llvm::Instruction& instruction) {
  const llvm::Value* place = nullptr;
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
    place = store->getPointerOperand();
  if (const auto* copy = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction))
    place = copy->getRawDest();
  const auto* part = llvm::dyn_cast_or_null<llvm::GetElementPtrInst>(place);
  const auto* type =
      part != nullptr ? llvm::dyn_cast<llvm::StructType>(part->getSourceElementType()) : nullptr;
  // LLVM appends a number to the name if another module has the same struct.
  return type != nullptr && type->hasName() &&
         type->getName().rtrim("0123456789").rtrim('.') == "struct.bpf_insn";
}

// For a function that is used only by calls.
bool is_called_only_by(const llvm::Function& function,
                       const std::set<const llvm::Function*>& callers) {
  return function.hasLocalLinkage() && !function.use_empty() &&
         std::ranges::all_of(function.users(), [&](const llvm::User* user) {
           const auto* instruction = llvm::dyn_cast<llvm::Instruction>(user);
           return instruction != nullptr && callers.contains(instruction->getFunction());
         });
}

std::set<const llvm::Function*> find_patching(const llvm::Module& module) {
  std::vector<const llvm::Function*> pending;
  for (const llvm::Function& function : module) {
    if (is_named_in(function, kPatchers)) pending.push_back(&function);
  }
  std::set<const llvm::Function*> found;
  while (!pending.empty()) {
    const llvm::Function* function = pending.back();
    pending.pop_back();
    if (function->getName() == kVerifierEntry || !found.insert(function).second) continue;
    for (const llvm::User* user : function->users()) {
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(user))
        pending.push_back(call->getFunction());
    }
  }
  std::erase_if(found, [](const llvm::Function* each) { return each->isDeclaration(); });
  return found;
}

}  // namespace

Rewrites find_rewrites(const llvm::Module& module) {
  Rewrites found{.patching = find_patching(module)};
  found.all = found.patching;
  for (const llvm::Function& function : module) {
    if (is_in_c_file(function) &&
        (is_named_in(function, kServants) ||
         function.getSubprogram()->getFilename().ends_with(kRewritesFile)))
      found.all.insert(&function);
  }
  for (std::size_t known = 0; std::exchange(known, found.all.size()) != found.all.size();) {
    for (const llvm::Function& function : module) {
      if (is_called_only_by(function, found.all)) found.all.insert(&function);
    }
  }
  // What these call is left out, as some of them also check the program before the analysis.
  for (const llvm::Function& function : module) {
    if (function.getName() == kVerifierEntry
            ? !function.isDeclaration()
            : is_in_c_file(function) &&
                  std::ranges::any_of(llvm::instructions(function), writes_instruction))
      found.all.insert(&function);
  }
  return found;
}

void report_progress(llvm::Module& module, const Rewrites& rewrites) {
  llvm::IRBuilder<> builder(module.getContext());
  const auto begins =
      module.getOrInsertFunction("jitcheck_host_note_rewriting", builder.getVoidTy());
  const auto fails = module.getOrInsertFunction("jitcheck_host_note_error", builder.getVoidTy(),
                                                builder.getInt32Ty());
  for (llvm::Function& function : module) {
    if (!rewrites.all.contains(&function)) continue;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
      auto* value =
          store != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(store->getValueOperand()) : nullptr;
      // clang gives the first name to a function's result, and the kernel the others to its errors.
      if (value == nullptr || value->getBitWidth() != 32 || !value->isNegative() ||
          !is_named_in(*store->getPointerOperand(), std::array{"retval", "err", "ret"}))
        continue;
      builder.SetInsertPoint(store);
      builder.CreateCall(fails, {value});
    }
    if (!rewrites.patching.contains(&function)) continue;
    builder.SetInsertPoint(&function.getEntryBlock(),
                           function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    builder.SetCurrentDebugLocation({});
    builder.CreateCall(begins);
  }
}

}  // namespace jitcheck::host
