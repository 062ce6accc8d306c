#include "solver/ir/program.hpp"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <cstring>
#include <unordered_map>

#include "kernel/hosted/ir/branches.hpp"
#include "kernel/hosted/ir/link.hpp"
#include "support/format.hpp"

namespace jitcheck::solver::ir {
namespace {

using LlvmOp = llvm::Instruction;
namespace intrinsic = llvm::Intrinsic;

struct Unsupported : std::exception {};

Opcode look_up(const std::map<unsigned, Opcode>& table, unsigned key) {
  const auto found = table.find(key);
  if (found == table.end()) throw Unsupported();
  return found->second;
}

Opcode plain_opcode(unsigned opcode) {
  static const std::map<unsigned, Opcode> table{
      {LlvmOp::Add, Opcode::add},          {LlvmOp::Sub, Opcode::sub},
      {LlvmOp::Mul, Opcode::mul},          {LlvmOp::UDiv, Opcode::udiv},
      {LlvmOp::SDiv, Opcode::sdiv},        {LlvmOp::URem, Opcode::urem},
      {LlvmOp::SRem, Opcode::srem},        {LlvmOp::Shl, Opcode::shl},
      {LlvmOp::LShr, Opcode::lshr},        {LlvmOp::AShr, Opcode::ashr},
      {LlvmOp::And, Opcode::bit_and},      {LlvmOp::Or, Opcode::bit_or},
      {LlvmOp::Xor, Opcode::bit_xor},      {LlvmOp::Trunc, Opcode::convert},
      {LlvmOp::SExt, Opcode::convert},     {LlvmOp::PtrToInt, Opcode::convert},
      {LlvmOp::ZExt, Opcode::zero_extend}, {LlvmOp::IntToPtr, Opcode::zero_extend},
      {LlvmOp::Freeze, Opcode::freeze},    {LlvmOp::Select, Opcode::select},
      {LlvmOp::Load, Opcode::load},        {LlvmOp::Store, Opcode::store},
      {LlvmOp::Call, Opcode::call},        {LlvmOp::PHI, Opcode::phi},
      {LlvmOp::Ret, Opcode::ret},          {LlvmOp::Unreachable, Opcode::unreachable}};
  return look_up(table, opcode);
}

Opcode intrinsic_opcode(unsigned id) {
  static const std::map<unsigned, Opcode> table{
      {intrinsic::ctpop, Opcode::count_ones},
      {intrinsic::ctlz, Opcode::leading_zeros},
      {intrinsic::cttz, Opcode::trailing_zeros},
      {intrinsic::bswap, Opcode::swap_bytes},
      {intrinsic::bitreverse, Opcode::reverse_bits},
      {intrinsic::fshl, Opcode::funnel_left},
      {intrinsic::fshr, Opcode::funnel_right},
      {intrinsic::abs, Opcode::absolute},
      {intrinsic::umin, Opcode::umin},
      {intrinsic::umax, Opcode::umax},
      {intrinsic::smin, Opcode::smin},
      {intrinsic::smax, Opcode::smax},
      {intrinsic::memcpy, Opcode::copy_memory},
      {intrinsic::memmove, Opcode::copy_memory},
      {intrinsic::memset, Opcode::set_memory},
      {intrinsic::uadd_with_overflow, Opcode::uadd_overflows},
      {intrinsic::sadd_with_overflow, Opcode::sadd_overflows},
      {intrinsic::usub_with_overflow, Opcode::usub_overflows},
      {intrinsic::ssub_with_overflow, Opcode::ssub_overflows},
      {intrinsic::umul_with_overflow, Opcode::umul_overflows}};
  return look_up(table, id);
}

unsigned bits_of(const llvm::Type* type) {
  if (type->isPointerTy() || type->isVoidTy()) return 64;
  if (!type->isIntegerTy() || type->getIntegerBitWidth() > 64) throw Unsupported();
  return type->getIntegerBitWidth();
}

bool increments(const llvm::StoreInst& store) {
  const auto* sum = llvm::dyn_cast<llvm::AddOperator>(store.getValueOperand());
  if (sum == nullptr || !llvm::isa<llvm::LoadInst>(sum->getOperand(0))) return false;
  const auto* step = llvm::dyn_cast<llvm::ConstantInt>(sum->getOperand(1));
  return step != nullptr && step->isOne();
}

class Reader {
 public:
  explicit Reader(llvm::Module& module) : layout_(module.getDataLayout()) {
    for (const llvm::GlobalVariable& global : module.globals())
      addresses_.emplace(&global, object_address(addresses_.size()));
    std::size_t count = 0;
    for (const llvm::Function& function : module) addresses_[&function] = function_address(count++);
    for (const llvm::GlobalVariable& global : module.globals())
      program.globals.push_back(read_global(global));
    for (llvm::Function& function : module) program.functions.push_back(read_function(function));
    program.visits = std::make_shared<Mapping>(block_count_, Mapping::Kind::shared_with_children);
    program.uses.resize(block_count_);
    llvm::DebugInfoFinder finder;
    finder.processModule(module);
    for (const llvm::DIType* type : finder.types()) read_enumerators(type);
  }

  Program program;

 private:
  void read_enumerators(const llvm::DIType* type) {
    const auto* composite = llvm::dyn_cast<llvm::DICompositeType>(type);
    if (composite == nullptr) return;
    for (const llvm::DINode* element : composite->getElements()) {
      if (const auto* name = llvm::dyn_cast<llvm::DIEnumerator>(element)) {
        program.enumerators[name->getName().str()] = name->getValue().getLimitedValue();
      }
    }
  }

  Word constant(const llvm::Value* value) {
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      return jitcheck::sign_extend(number->getLimitedValue(), bits_of(number->getType()));
    }
    if (llvm::isa<llvm::ConstantPointerNull>(value)) return 0;
    if (addresses_.contains(value)) return addresses_[value];
    if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(value)) {
      llvm::APInt offset(64, 0);
      if (element->accumulateConstantOffset(layout_, offset))
        return constant(element->getPointerOperand()) + offset.getZExtValue();
    }
    const auto* expression = llvm::dyn_cast<llvm::ConstantExpr>(value);
    if (expression == nullptr) throw Unsupported();
    Word result = constant(expression->getOperand(0));
    if (expression->getOpcode() == LlvmOp::Add) {
      result += constant(expression->getOperand(1));
    } else if (expression->getOpcode() == LlvmOp::Sub) {
      result -= constant(expression->getOperand(1));
    } else if (!expression->isCast()) {
      throw Unsupported();
    }
    return jitcheck::sign_extend(result, bits_of(value->getType()));
  }

  void write(const llvm::Constant* value, std::uint8_t* bytes) {
    llvm::Type* type = value->getType();
    if (value->isNullValue() || llvm::isa<llvm::UndefValue>(value)) return;
    if (!type->isAggregateType()) {
      const Word number = constant(value);
      std::memcpy(bytes, &number, layout_.getTypeStoreSize(type));
      return;
    }
    auto* record = llvm::dyn_cast<llvm::StructType>(type);
    for (unsigned index = 0; const llvm::Constant* element = value->getAggregateElement(index);
         ++index) {
      write(element,
            bytes + (record != nullptr
                         ? layout_.getStructLayout(record)->getElementOffset(index).getFixedValue()
                         : index * layout_.getTypeAllocSize(element->getType()).getFixedValue()));
    }
  }

  Global read_global(const llvm::GlobalVariable& variable) {
    Global global{std::vector<std::uint8_t>(layout_.getTypeAllocSize(variable.getValueType())),
                  !variable.isConstant()};
    try {
      if (variable.hasInitializer()) write(variable.getInitializer(), global.bytes.data());
    } catch (const Unsupported&) {
      global.bytes.clear();  // so that any use of it fails
    }
    return global;
  }

  Operand operand(const llvm::Value* value) {
    bits_of(value->getType());
    if (llvm::isa<llvm::UndefValue>(value)) return {};
    if (llvm::isa<llvm::Constant>(value)) return {Operand::Kind::constant, constant(value)};
    return {Operand::Kind::local, numbers_.at(value)};
  }

  void read_comparison(const llvm::ICmpInst& comparison, Instruction& read) {
    using Cmp = llvm::ICmpInst;
    static const std::map<unsigned, Opcode> table{
        {Cmp::ICMP_EQ, Opcode::eq},   {Cmp::ICMP_NE, Opcode::ne},   {Cmp::ICMP_ULT, Opcode::ult},
        {Cmp::ICMP_ULE, Opcode::ule}, {Cmp::ICMP_SLT, Opcode::slt}, {Cmp::ICMP_SLE, Opcode::sle}};
    const bool swaps = !table.contains(comparison.getPredicate());
    read.opcode =
        look_up(table, swaps ? comparison.getSwappedPredicate() : comparison.getPredicate());
    read.operands = {operand(comparison.getOperand(swaps ? 1 : 0)),
                     operand(comparison.getOperand(swaps ? 0 : 1))};
  }

  void read_element_address(const llvm::GetElementPtrInst& element, Instruction& read) {
#if LLVM_VERSION_MAJOR >= 20
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> indexes;
#else
    llvm::MapVector<llvm::Value*, llvm::APInt> indexes;
#endif
    llvm::APInt offset(64, 0);
    if (!element.collectOffset(layout_, 64, indexes, offset)) throw Unsupported();
    read.opcode = Opcode::element_address;
    read.operands = {operand(element.getPointerOperand()),
                     {Operand::Kind::constant, offset.getZExtValue()}};
    read.numbers = {1, 1};
    for (const auto& [index, scale] : indexes) {
      read.operands.push_back(operand(index));
      read.numbers.push_back(scale.getZExtValue());
    }
  }

  // Each half of the pair that an overflow intrinsic returns is computed where it is taken.
  void read_extraction(const llvm::ExtractValueInst& extraction, Instruction& read) {
    const auto* pair = llvm::dyn_cast<llvm::WithOverflowInst>(extraction.getAggregateOperand());
    if (pair == nullptr) throw Unsupported();
    read.opcode = extraction.getIndices()[0] == 0 ? plain_opcode(pair->getBinaryOp())
                                                  : intrinsic_opcode(pair->getIntrinsicID());
    read.operands = {operand(pair->getLHS()), operand(pair->getRHS())};
    read.operand_bits = bits_of(pair->getLHS()->getType());
  }

  void read_branch(const llvm::Instruction& source, Instruction& read) {
    if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&source)) {
      read.opcode = Opcode::multiway;
      read.operands = {operand(choice->getCondition())};
      for (const auto& each : choice->cases()) {
        read.numbers.push_back(constant(each.getCaseValue()));
        read.blocks.push_back(numbers_.at(each.getCaseSuccessor()));
      }
      read.blocks.push_back(numbers_.at(choice->getDefaultDest()));
      return;
    }
    for (const llvm::BasicBlock* target : llvm::successors(&source))
      read.blocks.push_back(numbers_.at(target));
    read.opcode = read.blocks.size() == 1 ? Opcode::jump : Opcode::branch;
    if (read.opcode == Opcode::branch) read.operands = {operand(source.getOperand(0))};
  }

  void read_plain(const llvm::Instruction& source, Instruction& read) {
    const auto* built_in = llvm::dyn_cast<llvm::IntrinsicInst>(&source);
    read.opcode = built_in != nullptr ? intrinsic_opcode(built_in->getIntrinsicID())
                                      : plain_opcode(source.getOpcode());
    for (const llvm::Value* value : source.operand_values())
      read.operands.push_back(operand(value));
    if (built_in != nullptr) read.operands.pop_back();
    if (!read.operands.empty()) read.operand_bits = bits_of(source.getOperand(0)->getType());
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&source)) {
      for (const llvm::BasicBlock* from : phi->blocks()) read.blocks.push_back(numbers_.at(from));
    }
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&source)) {
      read.bits = read.operand_bits;
      read.increments = increments(*store);
    }
  }

  Instruction read_instruction(const llvm::Instruction& source) {
    Instruction read{.result = numbers_.at(&source)};
    const llvm::DILocation* location = source.getDebugLoc().get();
    read.place = location != nullptr
                     ? std::format("{}:{}", location->getFilename().str(), location->getLine())
                     : source.getFunction()->getName().str();
    read.column = location != nullptr ? location->getColumn() : 0;
    try {
      read.bits = bits_of(source.getType());
      if (const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&source)) {
        read_comparison(*comparison, read);
      } else if (const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&source)) {
        read_element_address(*element, read);
      } else if (const auto* extraction = llvm::dyn_cast<llvm::ExtractValueInst>(&source)) {
        read_extraction(*extraction, read);
      } else if (const auto* local = llvm::dyn_cast<llvm::AllocaInst>(&source)) {
        const auto size = local->getAllocationSize(layout_);
        if (!size) throw Unsupported();
        read.opcode = Opcode::allocate;
        read.numbers = {size->getFixedValue()};
      } else if (host::is_br(source) || llvm::isa<llvm::SwitchInst>(source)) {
        read_branch(source, read);
      } else {
        read_plain(source, read);
      }
    } catch (const Unsupported&) {
      read.opcode = Opcode::unsupported;
      read.place += std::format(": this use of '{}'", source.getOpcodeName());
    }
    return read;
  }

  Function read_function(llvm::Function& source) {
    Function function{source.getName().str(), source.arg_size()};
    if (source.isDeclaration()) return function;
    numbers_.clear();
    for (const llvm::Argument& parameter : source.args()) numbers_[&parameter] = function.locals++;
    for (const llvm::BasicBlock& block : source) {
      numbers_[&block] = function.blocks.size();
      function.blocks.push_back({.number = block_count_++});
      for (const llvm::Instruction& instruction : block) numbers_[&instruction] = function.locals++;
    }
    const llvm::PostDominatorTree post_dominators(source);
    for (const llvm::BasicBlock& block : source) {
      Block& read = function.blocks[numbers_[&block]];
      const auto* after = post_dominators.getNode(&block)->getIDom();
      if (after != nullptr && after->getBlock() != nullptr)
        read.rejoins_at = numbers_[after->getBlock()];
      for (const llvm::Instruction& instruction : block) {
        if (instruction.isLifetimeStartOrEnd() ||
            llvm::isa<llvm::DbgInfoIntrinsic, llvm::WithOverflowInst>(instruction))
          continue;
        read.code.push_back(read_instruction(instruction));
      }
    }
    llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
    llvm::FindFunctionBackedges(source, back_edges);
    for (const auto& [from, to] : back_edges) function.blocks[numbers_[to]].heads_loop = true;
    return function;
  }

  const llvm::DataLayout& layout_;
  std::size_t block_count_ = 0;
  std::unordered_map<const llvm::Value*, Word> addresses_;
  std::unordered_map<const llvm::Value*, std::size_t>
      numbers_;  // of one function's values and blocks
};

}  // namespace

std::set<std::string> Program::places_run() const {
  std::set<std::string> places;
  for (const Function& function : functions) {
    for (const Block& block : function.blocks) {
      if (visits->data()[block.number] == 0) continue;
      for (const Instruction& instruction : block.code)
        places.insert(std::format("{}:{}", instruction.place, instruction.column));
    }
  }
  return places;
}

Program read_program(const std::filesystem::path& bitcode) {
  llvm::LLVMContext context;
  return Reader(*host::read_module(bitcode, context)).program;
}

}  // namespace jitcheck::solver::ir
