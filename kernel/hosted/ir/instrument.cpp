#include "kernel/hosted/ir/instrument.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <map>
#include <set>

#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/ir/marks.hpp"

namespace jitcheck::host {
namespace {

// Finds the instructions that only pass a 32-bit parameter on towards a store.
class Forwarding {
 public:
  explicit Forwarding(llvm::Module& module) {
    for (std::size_t known = 1; known != found_.size() + stored_.size();) {
      known = found_.size() + stored_.size();
      for (llvm::Function& function : module) {
        for (llvm::Argument& parameter : function.args()) follow(parameter);
      }
    }
  }

  [[nodiscard]] bool includes(const llvm::Instruction& instruction) const {
    return found_.contains(&instruction);
  }

 private:
  void follow(llvm::Argument& parameter) {
    if (!parameter.getType()->isIntegerTy(32)) return;
    for (const llvm::Use& use : parameter.uses()) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(use.getUser());
      const bool stores = call != nullptr
                              ? stored_.contains({call->getCalledFunction(), use.getOperandNo()})
                              : llvm::isa<llvm::StoreInst>(use.getUser());
      if (!stores) continue;
      found_.insert(use.getUser());
      stored_.insert({parameter.getParent(), parameter.getArgNo()});
    }
  }

  std::set<const llvm::User*> found_;
  std::set<std::pair<const llvm::Function*, unsigned>> stored_;
};

class Instrumenter {
 public:
  // With no tag, the module is a whole library.
  Instrumenter(llvm::Module& module, std::string tag,
               const std::function<Watch(const llvm::Function&)>& watch_for)
      : module_(module), forwarding_(module), builder_(module.getContext()), tag_(std::move(tag)) {
    if (tag_.empty()) list_variables();
    window_offsets_ = define(kWindowOffsetSymbol, llvm::Constant::getNullValue(llvm::ArrayType::get(
                                                      builder_.getInt64Ty(), kWindowCount)));
    load_site_ = define(kLoadSiteSymbol, builder_.getInt32(0));
    chain_end_ = define(kChainEndSymbol, llvm::Constant::getNullValue(builder_.getPtrTy()));
    for (llvm::Function& function : module) {
      if (!function.isDeclaration()) instrument(function, watch_for(function));
    }
    turn_marks_into_stores();
  }

  std::vector<Site> sites{Site{"?", 0, "?"}};

 private:
  llvm::GlobalVariable* define(const char* name, llvm::Constant* value) {
    auto* variable =
        llvm::cast<llvm::GlobalVariable>(module_.getOrInsertGlobal(name, value->getType()));
    if (tag_.empty()) variable->setInitializer(value);
    variable->setDSOLocal(true);
    return variable;
  }

  llvm::Value* number_from(const char* prefix, std::uint32_t own_number) {
    if (tag_.empty()) return builder_.getInt32(own_number);
    llvm::GlobalVariable* first = define((prefix + tag_).c_str(), builder_.getInt32(0));
    first->setConstant(true);
    return builder_.CreateAdd(builder_.CreateLoad(builder_.getInt32Ty(), first),
                              builder_.getInt32(own_number));
  }

  void list_variables() {
    std::vector<llvm::Constant*> list;
    for (llvm::GlobalVariable& variable : module_.globals()) {
      if (variable.isConstant()) continue;
      list.push_back(&variable);
      list.push_back(llvm::ConstantExpr::getGetElementPtr(variable.getValueType(), &variable,
                                                          builder_.getInt64(1)));
    }
    list.push_back(llvm::Constant::getNullValue(builder_.getPtrTy()));
    define(kVariablesSymbol,
           llvm::ConstantArray::get(llvm::ArrayType::get(builder_.getPtrTy(), list.size()), list));
  }

  void turn_marks_into_stores() {
    auto* reach = llvm::cast<llvm::Function>(
        module_.getOrInsertFunction(kReachFunction, builder_.getVoidTy(), builder_.getInt32Ty())
            .getCallee());
    std::vector<std::pair<llvm::CallInst*, std::uint64_t>> calls;
    std::uint64_t count = 1;
    for (llvm::User* user : reach->users()) {
      const std::uint64_t mark = llvm::cast<llvm::ConstantInt>(user->getOperand(0))->getZExtValue();
      calls.emplace_back(llvm::cast<llvm::CallInst>(user), mark);
      count = std::max(count, mark + 1);
    }
    define(kMarkCountSymbol, builder_.getInt64(count));
    llvm::GlobalVariable* marks =
        define(kMarksSymbol,
               llvm::Constant::getNullValue(llvm::ArrayType::get(builder_.getInt8Ty(), count)));
    for (const auto& [call, mark] : calls) {
      builder_.SetInsertPoint(call);
      builder_.CreateStore(
          builder_.getInt8(1),
          builder_.CreateGEP(builder_.getInt8Ty(), marks, number_from(kFirstMarkPrefix, mark)));
      call->eraseFromParent();
    }
    reach->eraseFromParent();
  }

  llvm::Value* site_of(const llvm::Instruction& instruction) {
    const llvm::DILocation* location = instruction.getDebugLoc().get();
    if (location == nullptr) return builder_.getInt32(0);
    while (location->getInlinedAt() != nullptr) location = location->getInlinedAt();
    const Site site{location->getFilename().str(), location->getLine(),
                    location->getScope()->getSubprogram()->getName().str(), "",
                    forwarding_.includes(instruction)};
    const auto [known, is_new] = numbers_.try_emplace(site, sites.size());
    if (is_new) sites.push_back(site);
    return number_from(kFirstSitePrefix, known->second);
  }

  void call_host(const char* name, llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    auto* type = llvm::FunctionType::get(builder_.getVoidTy(), types, false);
    builder_.CreateCall(module_.getOrInsertFunction(name, type), arguments);
  }

  static bool is_surely_safe(const llvm::Value* pointer) {
    return llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(
        pointer->stripInBoundsConstantOffsets());
  }

  // The top bits tell host addresses, the linear map and the rest of the kernel apart. A tagged or
  // 52-bit address of the heap has a window of its own, which leads to the same memory.
  void translate(llvm::Use& pointer) {
    if (is_surely_safe(pointer)) return;
    llvm::Type* word = builder_.getInt64Ty();
    llvm::Value* address = builder_.CreatePtrToInt(pointer, word);
    llvm::Value* window = builder_.CreateLShr(address, kWindowShift);
    llvm::LoadInst* offset =
        builder_.CreateLoad(word, builder_.CreateGEP(word, window_offsets_, window));
    offset->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(module_.getContext(), {}));
    pointer.set(builder_.CreateIntToPtr(builder_.CreateAdd(address, offset), pointer->getType()));
  }

  void check_store(llvm::Instruction& instruction, llvm::Use& pointer, llvm::Value* size) {
    if (watch_ >= Watch::calls_and_stores && !is_surely_safe(pointer)) {
      call_host("jitcheck_host_store",
                {pointer, builder_.CreateZExt(size, builder_.getInt64Ty()), site_of(instruction)});
    }
    translate(pointer);
  }

  // Keeps the chain of call sites up to date around a call. The stores are volatile, since the
  // signal handler may read the chain at any moment.
  void keep_in_chain(llvm::Instruction& call) {
    llvm::Value* end = builder_.CreateLoad(builder_.getPtrTy(), chain_end_);
    builder_.CreateStore(site_of(call), end, true);
    builder_.CreateStore(builder_.CreateConstGEP1_64(builder_.getInt32Ty(), end, 1), chain_end_,
                         true);
    builder_.SetInsertPoint(call.getNextNode());
    builder_.CreateStore(end, chain_end_, true);
  }

  void instrument(llvm::Instruction& instruction) {
    builder_.SetInsertPoint(&instruction);
    if (llvm::isa<llvm::LoadInst>(instruction)) {
      if (watch_ != Watch::nothing && !is_surely_safe(instruction.getOperand(0))) {
        builder_.CreateStore(site_of(instruction), load_site_, true);
        if (watch_ == Watch::calls_and_accesses)
          call_host("jitcheck_host_load", {instruction.getOperand(0)});
      }
      translate(instruction.getOperandUse(0));
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      const auto size =
          module_.getDataLayout().getTypeStoreSize(store->getValueOperand()->getType());
      check_store(instruction, store->getOperandUse(1), builder_.getInt64(size));
    } else if (auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
      check_store(instruction, block->getRawDestUse(), block->getLength());
      if (auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(block))
        translate(copy->getRawSourceUse());
    } else if (watch_ != Watch::nothing && llvm::isa<llvm::CallInst>(instruction) &&
               !llvm::isa<llvm::IntrinsicInst>(instruction) &&
               llvm::cast<llvm::CallInst>(instruction).getCalledOperand()->getName() !=
                   kReachFunction) {
      keep_in_chain(instruction);
    }
  }

  void instrument(llvm::Function& function, Watch watch) {
    // What the source says of side effects no longer holds.
    function.removeFnAttr(llvm::Attribute::Memory);
    function.removeFnAttr(llvm::Attribute::WillReturn);
    const llvm::DISubprogram* source = function.getSubprogram();
    watch_ = source != nullptr && !source->getFilename().starts_with(kGlueDirectory)
                 ? watch
                 : Watch::nothing;
    std::vector<llvm::Instruction*> original;
    for (llvm::Instruction& instruction : llvm::instructions(function))
      original.push_back(&instruction);
    for (llvm::Instruction* instruction : original) instrument(*instruction);

    llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
    llvm::FindFunctionBackedges(function, back_edges);
    for (llvm::BasicBlock& block : function) {
      if (!llvm::is_contained(llvm::make_first_range(back_edges), &block)) continue;
      builder_.SetInsertPoint(block.getTerminator());
      call_host("jitcheck_host_loop", {});
    }
  }

  llvm::Module& module_;
  Forwarding forwarding_;
  llvm::IRBuilder<> builder_;
  std::string tag_;
  llvm::GlobalVariable* window_offsets_ = nullptr;
  llvm::GlobalVariable* load_site_ = nullptr;
  llvm::GlobalVariable* chain_end_ = nullptr;
  std::map<Site, unsigned> numbers_;
  Watch watch_ = Watch::nothing;  // of the current function
};

}  // namespace

std::vector<Site> instrument(llvm::Module& module) {
  return Instrumenter(module, "", [](const llvm::Function&) { return Watch::calls_and_stores; })
      .sites;
}

std::vector<Site> instrument_unit(llvm::Module& module, const std::string& tag,
                                  const std::function<Watch(const llvm::Function&)>& watch_for) {
  return Instrumenter(module, tag, watch_for).sites;
}

}  // namespace jitcheck::host
