#include "kernel/hosted/ir/pauses.hpp"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <map>

#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/ir/branches.hpp"

namespace jitcheck::host {
namespace {

// The kernel's general headers count on their always-inline functions being folded away.
bool can_pause(const llvm::Function& function) {
  const llvm::DISubprogram* source = function.getSubprogram();
  if (function.isDeclaration() || source == nullptr ||
      source->getFilename().contains(kGlueDirectory))
    return false;
  return !function.hasFnAttribute(llvm::Attribute::AlwaysInline) ||
         is_jit_source(source->getFilename());
}

bool fails_build(const llvm::BasicBlock* block) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(block->getFirstNonPHIOrDbg());
  return call != nullptr && call->getCalledOperand()->getName().starts_with("__compiletime_assert");
}

// Some of BUILD_BUG_ON's conditions are false only once locals have been optimized.
void drop_build_checks(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    llvm::Instruction* branch = block.getTerminator();
    if (is_br(*branch) && branch->getNumSuccessors() == 2 && fails_build(branch->getSuccessor(0)))
      branch->setOperand(0, llvm::ConstantInt::getFalse(function.getContext()));
  }
}

// A line starts where control can come to it without having been on it. So a statement starts once,
// however many lines and branches it has.
std::vector<llvm::Instruction*> line_starts(llvm::Function& function) {
  std::map<unsigned, std::vector<llvm::Instruction*>> by_line;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const llvm::DILocation* location = instruction.getDebugLoc().get();
    if (location != nullptr && location->getLine() != 0 && !instruction.isDebugOrPseudoInst() &&
        !llvm::isa<llvm::PHINode>(instruction) &&
        location->getFile() == function.getSubprogram()->getFile())
      by_line[location->getLine()].push_back(&instruction);
  }
  const llvm::DominatorTree dominators(function);
  const auto is_jump = [](const llvm::Instruction* each) {
    return is_br(*each) && each->getNumSuccessors() == 1;
  };
  std::vector<llvm::Instruction*> starts;
  for (auto& [line, all] : by_line) {
    // The jump into a `while` has its line, but each test of its condition is the line's start.
    if (!std::ranges::all_of(all, is_jump)) std::erase_if(all, is_jump);
    for (llvm::Instruction* each : all) {
      const auto precedes = [&](const llvm::Instruction* other) {
        return other->getParent() == each->getParent()
                   ? other->comesBefore(each)
                   : dominators.dominates(other->getParent(), each->getParent());
      };
      if (dominators.isReachableFromEntry(each->getParent()) && std::ranges::none_of(all, precedes))
        starts.push_back(each);
    }
  }
  return starts;
}

void pause_before(llvm::Instruction& instruction, unsigned line, llvm::DIScope* scope) {
  llvm::IRBuilder<> builder(&instruction);
  llvm::Type* pointer = builder.getPtrTy();
  builder.SetCurrentDebugLocation(
      llvm::DILocation::get(builder.getContext(), line, kPauseColumn, scope));
  const auto host = instruction.getModule()->getOrInsertFunction(
      "jitcheck_host_pause", builder.getVoidTy(), pointer, pointer);
  llvm::Value* frame =
      builder.CreateIntrinsic(llvm::Intrinsic::frameaddress, {pointer}, {builder.getInt32(0)});
  builder.CreateCall(host, {frame, builder.CreateStackSave()})->setCannotMerge();
}

// Its address then escapes, so no pass can take it out of memory.
void fill_before(llvm::Instruction& instruction, llvm::AllocaInst& local) {
  const auto size = local.getAllocationSize(local.getModule()->getDataLayout());
  llvm::IRBuilder<> builder(&instruction);
  builder.SetCurrentDebugLocation({});
  const auto host = local.getModule()->getOrInsertFunction(
      "jitcheck_host_fill", builder.getVoidTy(), builder.getPtrTy(), builder.getInt64Ty());
  builder.CreateCall(host, {&local, builder.getInt64(size->getFixedValue())});
}

// The local that this zeroes only because the kernel is built to zero all, or null.
llvm::AllocaInst* zeroed_by_default(llvm::Instruction& instruction) {
  if (!instruction.hasMetadata(llvm::LLVMContext::MD_annotation)) return nullptr;
  auto* local = llvm::dyn_cast<llvm::AllocaInst>(
      instruction.getOperand(llvm::isa<llvm::StoreInst>(instruction) ? 1 : 0));
  return local != nullptr && local->isStaticAlloca() ? local : nullptr;
}

void add_pauses_to(llvm::Function& function) {
  drop_build_checks(function);
  std::vector<llvm::AllocaInst*> locals;
  for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* local = llvm::dyn_cast<llvm::AllocaInst>(&each);
    if (local != nullptr && local->isStaticAlloca()) locals.push_back(local);
    llvm::AllocaInst* unset = zeroed_by_default(each);
    if (unset != nullptr) fill_before(each, *unset);
    if (unset != nullptr) each.eraseFromParent();
  }
  llvm::DISubprogram* source = function.getSubprogram();
  const std::vector<llvm::Instruction*> starts = line_starts(function);
  // The stores of the parameters have no line.
  const auto first = std::ranges::find_if(function.getEntryBlock(), [](const auto& each) {
    return each.getDebugLoc() && !each.isDebugOrPseudoInst();
  });
  if (first != function.getEntryBlock().end() &&
      first->getDebugLoc().getLine() != source->getLine())
    pause_before(*first, source->getLine(), source);
  for (llvm::Instruction* start : starts)
    pause_before(*start, start->getDebugLoc().getLine(), start->getDebugLoc()->getScope());
  for (llvm::AllocaInst* local : locals)
    fill_before(*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca(), *local);
}

}  // namespace

void add_pauses(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (can_pause(function)) add_pauses_to(function);
  }
}

}  // namespace jitcheck::host
