#include "check/change/ir/spelling.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

#include "kernel/hosted/ir/marks.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// LLVM and the kernel's macros make names unique by adding a number.
std::string stem_of(llvm::StringRef name) { return name.rtrim("0123456789").rtrim('.').str(); }

// Such as "bpf_prog" for %struct.bpf_prog.12.
std::string name_of(const llvm::StructType& type) {
  return type.getName().split('.').second.split('.').first.str();
}

const llvm::StructType* struct_indexed_by(const llvm::GetElementPtrInst& element) {
  const auto* type = llvm::dyn_cast<llvm::StructType>(element.getSourceElementType());
  return type != nullptr && type->hasName() && element.getNumIndices() == 2 &&
                 element.hasAllConstantIndices()
             ? type
             : nullptr;
}

bool is_file_name(const llvm::Value* value) {
  const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(value);
  const auto* text = global != nullptr && global->hasInitializer()
                         ? llvm::dyn_cast<llvm::ConstantDataArray>(global->getInitializer())
                         : nullptr;
  return text != nullptr && text->isCString() &&
         (text->getAsCString().ends_with(".c") || text->getAsCString().ends_with(".h"));
}

// Whether a memset or a memcpy covers just the variable or the field that it writes to.
bool covers_its_target(const llvm::MemIntrinsic& call) {
  llvm::Type* type = nullptr;
  if (const auto* local = llvm::dyn_cast<llvm::AllocaInst>(call.getRawDest()))
    type = local->getAllocatedType();
  if (const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(call.getRawDest()))
    type = element->getResultElementType();
  const auto* length = llvm::dyn_cast<llvm::ConstantInt>(call.getLength());
  return type != nullptr && length != nullptr &&
         length->getZExtValue() ==
             call.getModule()->getDataLayout().getTypeAllocSize(type).getFixedValue();
}

}  // namespace

Structs::Structs(const llvm::Module& module) : layout_(module.getDataLayout()) {
  llvm::DebugInfoFinder finder;
  finder.processModule(module);
  for (const llvm::DIType* type : finder.types()) {
    const auto* composite = llvm::dyn_cast<llvm::DICompositeType>(type);
    if (composite != nullptr && composite->getTag() == llvm::dwarf::DW_TAG_structure_type &&
        !composite->getName().empty() && !composite->isForwardDecl())
      by_name_.emplace(composite->getName(), composite);
  }
}

void Structs::list_in(Symbols& symbols) const {
  for (const auto& [name, type] : by_name_) {
    symbols.struct_files[name] = type->getFilename();
    for (const llvm::DINode* member : type->getElements())
      symbols.fields.insert(name + "." + llvm::cast<llvm::DIType>(member)->getName().str());
  }
}

// clang names the address after the field, even for a bit field, but may add a number to that name.
// The debug info tells which digits belong to it.
std::string Structs::field_at(const llvm::Value* address) const {
  const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(address);
  if (element == nullptr) return "";
  const llvm::StructType* type = struct_indexed_by(*element);
  if (type == nullptr) return field_at(element->getPointerOperand());
  llvm::APInt offset(64, 0);
  element->accumulateConstantOffset(layout_, offset);
  const std::string name = name_of(*type);
  if (const auto described = by_name_.find(name); described != by_name_.end()) {
    unsigned nameless = 0;
    for (const llvm::DINode* node : described->second->getElements()) {
      const auto* member = llvm::cast<llvm::DIType>(node);
      const bool is_here =
          member->getOffsetInBits() == 8 * offset.getZExtValue() || member->isBitField();
      nameless += member->getName().empty() ? 1 : 0;
      if (!is_here || stem_of(member->getName()) != stem_of(element->getName()) ||
          !element->getName().starts_with(member->getName()))
        continue;
      return name + "." +
             (member->getName().empty() ? std::to_string(nameless) : member->getName().str());
    }
  }
  return std::format("{}.{}+{}", name, stem_of(element->getName()), offset.getZExtValue());
}

std::string spell_type(const llvm::Type* type) {
  if (type->isIntegerTy()) return std::format("i{}", type->getIntegerBitWidth());
  if (const auto* record = llvm::dyn_cast<llvm::StructType>(type);
      record != nullptr && record->hasName())
    return name_of(*record);
  std::string text = type->isArrayTy() ? std::format("[{}]", type->getArrayNumElements())
                                       : std::format("t{}", static_cast<int>(type->getTypeID()));
  for (const llvm::Type* part : type->subtypes()) text += "," + spell_type(part);
  return text;
}

std::string Speller::spell_statement(const llvm::Instruction& instruction) {
  root_ = &instruction;
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) return spell_call(*call);
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
    statement_.field_written = structs_.field_at(store->getPointerOperand());
  return instruction.isTerminator() ? spell_branch(instruction) : spell_expression(instruction);
}

std::string Speller::spell(const llvm::Value* value) {
  if (const auto* constant = llvm::dyn_cast<llvm::Constant>(value))
    return spell_constant(*constant);
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(value))
    return "asm " + digest(std::string(assembly->getAsmString()) +
                           std::string(assembly->getConstraintString()));
  if (const auto* parameter = llvm::dyn_cast<llvm::Argument>(value))
    return std::format("%{}", parameter->getArgNo());
  if (llvm::isa<llvm::BasicBlock, llvm::AllocaInst>(value)) {
    const auto* local = llvm::dyn_cast<llvm::AllocaInst>(value);
    if (style_ == Style::outline) return "local";
    return (style_ == Style::exact ? std::to_string(ordinals_.at(value))
                                   : stem_of(value->getName())) +
           (local != nullptr ? ":" + spell_type(local->getAllocatedType()) : "");
  }
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  if (instruction == nullptr) return "metadata";
  const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
  if (call == nullptr) return spell_expression(*instruction);
  const llvm::Function* callee = call->getCalledFunction();
  return "result" + spell_order(*call) +
         (callee != nullptr && style_ == Style::named ? spell(callee) : "");
}

std::string Speller::spell_operands(const llvm::User& user) {
  std::string text = "(";
  for (const llvm::Value* operand : user.operand_values()) text += spell(operand) + ",";
  return text + ")";
}

std::string Speller::spell_constant(const llvm::Constant& constant) {
  if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(&constant))
    return std::format("{}:{}", llvm::toString(number->getValue(), 10, true),
                       number->getBitWidth());
  if (const auto* data = llvm::dyn_cast<llvm::ConstantDataSequential>(&constant))
    return digest(data->getRawDataValues());
  if (const auto* global = llvm::dyn_cast<llvm::GlobalValue>(&constant)) {
    // Strings and the static variables of a function have a dot in their names, and are part of it.
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(global);
    if (variable != nullptr && variable->hasInitializer() && variable->getName().contains('.'))
      return entered_.insert(variable).second ? "{" + spell(variable->getInitializer()) + "}"
                                              : "again";
    const llvm::StringRef name = global->getName();
    const std::string plain = name.starts_with("__compiletime_assert") ? stem_of(name) : name.str();
    statement_.references.insert(plain);
    return "@" + plain + " ";
  }
  if (llvm::isa<llvm::BlockAddress>(constant)) return "label";
  const auto* expression = llvm::dyn_cast<llvm::ConstantExpr>(&constant);
  const auto* element = llvm::dyn_cast<llvm::GEPOperator>(&constant);
  return (expression != nullptr ? expression->getOpcodeName()
                                : std::format("c{}", constant.getValueID())) +
         (element != nullptr ? spell_type(element->getSourceElementType()) : "") +
         spell_operands(constant);
}

// How many statements lie between a load or a call and its use, which tells a[i++] from a[++i].
std::string Speller::spell_order(const llvm::Instruction& instruction) const {
  return style_ == Style::exact
             ? std::format("^{}", ordinals_.at(root_) - ordinals_.at(&instruction))
             : "";
}

std::string Speller::spell_expression(const llvm::Instruction& instruction) {
  std::string text =
      std::format("{} {}", instruction.getOpcodeName(), spell_type(instruction.getType()));
  if (const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
    if (struct_indexed_by(*element) != nullptr)
      return structs_.field_at(element) + "(" + spell(element->getPointerOperand()) + ")";
    text += spell_type(element->getSourceElementType());
  } else if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    // Writing a bit field reads it too.
    const std::string field = structs_.field_at(load->getPointerOperand());
    if (!field.empty() && field != statement_.field_written) statement_.fields_read.insert(field);
    text += spell_order(instruction);
  } else if (const auto* comparison = llvm::dyn_cast<llvm::CmpInst>(&instruction)) {
    text += llvm::CmpInst::getPredicateName(comparison->getPredicate());
    const auto* operand = llvm::dyn_cast<llvm::Instruction>(instruction.getOperand(0));
    const bool is_in_macro = operand != nullptr && !instruction.getName().starts_with("tobool") &&
                             root_->getDebugLoc() &&
                             operand->getDebugLoc() == root_->getDebugLoc() &&
                             instruction.getDebugLoc() == root_->getDebugLoc();
    // The last term of a chain of && or || is judged with the chain's other branches.
    const bool ends_chain =
        instruction.hasOneUse() && llvm::isa<llvm::PHINode>(*instruction.user_begin());
    if ((host::is_marked_comparison(instruction) && !ends_chain) || is_in_macro)
      statement_.comparisons.emplace(instruction.getDebugLoc().getLine(),
                                     instruction.getDebugLoc().getCol());
  } else if (const auto* extraction = llvm::dyn_cast<llvm::ExtractValueInst>(&instruction)) {
    text += std::to_string(extraction->getIndices()[0]);
  } else if (llvm::isa<llvm::PHINode>(instruction) && !entered_.insert(&instruction).second) {
    return "again";
  }
  return text + (instruction.isVolatile() ? " volatile" : "") + spell_operands(instruction);
}

std::string Speller::spell_call(const llvm::CallBase& call) {
  // The assembly of WARN and BUG holds the line's number.
  const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call.getCalledOperand());
  if (assembly != nullptr && std::string(assembly->getAsmString()).contains("brk ")) return "warn";
  if (const llvm::Function* callee = call.getCalledFunction())
    statement_.callee = callee->getName();
  const auto* copy = llvm::dyn_cast<llvm::MemIntrinsic>(&call);
  if (copy != nullptr) statement_.field_written = structs_.field_at(copy->getRawDest());
  std::string text = "call " + spell(call.getCalledOperand()) + "(";
  for (unsigned index = 0; index < call.arg_size(); ++index) {
    const llvm::Value* argument = call.getArgOperand(index);
    const bool is_number = llvm::isa<llvm::ConstantInt>(argument);
    const bool is_line = is_number && index != 0 && is_file_name(call.getArgOperand(index - 1));
    const bool is_size =
        (copy != nullptr && argument == copy->getLength() && covers_its_target(*copy)) ||
        (style_ == Style::outline && argument->getType()->isIntegerTy() &&
         (!is_number || argument->getType()->isIntegerTy(64)));
    text += (is_line || is_size ? "_" : spell(argument)) + ",";
  }
  return text + ")";
}

// A new `else` or a new case renames or adds targets, so Style::named leaves those out. Which
// target comes first still tells `if (x)` from `if (!x)`.
std::string Speller::spell_branch(const llvm::Instruction& branch) {
  if (style_ == Style::exact) {
    std::string text = spell_expression(branch);
    // In later versions of LLVM the values of the cases are no operands.
    if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&branch)) {
      for (const auto& each : choice->cases()) text += spell(each.getCaseValue());
    }
    return text;
  }
  if (branch.getNumSuccessors() < 2 && !llvm::isa<llvm::SwitchInst>(branch))
    return spell_expression(branch);
  const bool is_swapped =
      !llvm::isa<llvm::SwitchInst>(branch) &&
      ordinals_.at(branch.getSuccessor(0)) > ordinals_.at(branch.getSuccessor(1));
  return (is_swapped ? "unless " : "if ") + spell(branch.getOperand(0));
}

}  // namespace jitcheck::change
