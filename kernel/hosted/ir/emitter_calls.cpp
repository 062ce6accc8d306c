#include "kernel/hosted/ir/emitter_calls.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <optional>

#include "kernel/hosted/ir/stubs.hpp"
#include "kernel/source/locate.hpp"

namespace jitcheck::host {
namespace {

struct EmitterSignature {
  unsigned instruction_argument = 0, context_argument = 0;
  std::uint64_t program_offset = 0, index_offset = 0;  // in the context, in bytes
};

// The struct that `type` points to, through qualifiers and typedefs; otherwise null.
const llvm::DICompositeType* get_pointee_struct(const llvm::DIType* type) {
  unsigned pointer_depth = 0;
  while (const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type)) {
    pointer_depth += derived->getTag() == llvm::dwarf::DW_TAG_pointer_type ? 1 : 0;
    type = derived->getBaseType();
  }
  return pointer_depth == 1 ? llvm::dyn_cast_or_null<llvm::DICompositeType>(type) : nullptr;
}

bool points_to(const llvm::DIType* type, llvm::StringRef struct_name) {
  const llvm::DICompositeType* pointee = get_pointee_struct(type);
  return pointee != nullptr && pointee->getName() == struct_name;
}

std::optional<EmitterSignature> match_emitter(const llvm::Function* function) {
  const llvm::DISubprogram* source = function != nullptr ? function->getSubprogram() : nullptr;
  if (source == nullptr || function->isDeclaration()) return std::nullopt;
  const auto types = source->getType()->getTypeArray();  // the result's type comes first
  if (types.size() != function->arg_size() + 1) return std::nullopt;
  std::optional<unsigned> instruction;
  std::optional<EmitterSignature> signature;
  for (unsigned argument = 0; argument < function->arg_size(); ++argument) {
    if (!instruction && points_to(types[argument + 1], "bpf_insn")) instruction = argument;
    const llvm::DICompositeType* context = get_pointee_struct(types[argument + 1]);
    if (context == nullptr) continue;
    std::optional<std::uint64_t> program, index;
    for (const llvm::DINode* element : context->getElements()) {
      const auto* member = llvm::dyn_cast<llvm::DIDerivedType>(element);
      if (member == nullptr) continue;
      if (member->getName() == "idx") index = member->getOffsetInBits() / 8;
      if (!program && points_to(member, "bpf_prog")) program = member->getOffsetInBits() / 8;
    }
    if (program && index) signature = {0, argument, *program, *index};
  }
  if (!instruction || !signature) return std::nullopt;
  signature->instruction_argument = *instruction;
  return signature;
}

// Whether `function` runs only within the emitter of an instruction, as its helpers do.
bool is_within_emitter(const llvm::Function& function, unsigned depth = 0) {
  constexpr unsigned kMaxCallDepth = 8;
  return match_emitter(&function) ||
         (depth < kMaxCallDepth && llvm::any_of(
                                       function.users(),
                                       [&](const llvm::User* user) {
                                         const auto* call = llvm::dyn_cast<llvm::CallInst>(user);
                                         return call != nullptr &&
                                                is_within_emitter(*call->getFunction(), depth + 1);
                                       }));
}

void insert_observer(llvm::CallBase& call, const EmitterSignature& signature) {
  llvm::IRBuilder<> builder(&call);
  const auto load_member = [&](llvm::Type* type, std::uint64_t offset) {
    return builder.CreateLoad(
        type, builder.CreateConstGEP1_64(builder.getInt8Ty(),
                                         call.getArgOperand(signature.context_argument), offset));
  };
  llvm::Type* index_type = builder.getInt32Ty();
  llvm::Value* index_before = load_member(index_type, signature.index_offset);
  builder.SetInsertPoint(call.getNextNode());
  builder.SetCurrentDebugLocation(call.getDebugLoc());
  const auto observer = call.getModule()->getOrInsertFunction(
      "jitcheck_note_instruction", builder.getVoidTy(), builder.getPtrTy(), builder.getPtrTy(),
      index_type, index_type);
  builder.CreateCall(observer, {load_member(builder.getPtrTy(), signature.program_offset),
                                call.getArgOperand(signature.instruction_argument), index_before,
                                load_member(index_type, signature.index_offset)});
}

}  // namespace

void observe_emitter_calls(llvm::Module& module) {
  // Only the JIT's own files emit code.
  if (!llvm::StringRef(module.getSourceFileName()).contains(tree::kJitDirectory)) return;
  for (llvm::CallBase* call : calls_in(module)) {
    const auto signature = match_emitter(call->getCalledFunction());
    if (signature && !is_within_emitter(*call->getFunction())) insert_observer(*call, *signature);
  }
}

}  // namespace jitcheck::host
