// Reads the symbols of a file from its unoptimized IR.
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>

#include "check/change/ir/spelling.hpp"
#include "check/change/symbols.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/coverage.hpp"
#include "kernel/hosted/ir/link.hpp"
#include "kernel/hosted/ir/target.hpp"
#include "kernel/source/kbuild.hpp"
#include "kernel/source/locate.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// An initializer does this for each field, so a new field adds one to every user of its struct.
bool clears_local_field(const llvm::Instruction& instruction) {
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
  if (store == nullptr) return false;
  const auto* value = llvm::dyn_cast<llvm::Constant>(store->getValueOperand());
  const auto* field = llvm::dyn_cast<llvm::GetElementPtrInst>(store->getPointerOperand());
  return value != nullptr && value->isNullValue() && field != nullptr &&
         llvm::isa<llvm::AllocaInst>(field->getPointerOperand());
}

// clang puts the value of a const variable in the place of its uses, so nothing loads it.
std::string constant_local_set_by(const llvm::Instruction& instruction) {
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
  if (store == nullptr) return "";
  const llvm::Value* local = store->getPointerOperand();
  return llvm::isa<llvm::AllocaInst>(local) && local->hasOneUse() ? local->getName().str() : "";
}

bool is_statement(const llvm::Instruction& instruction) {
  if (instruction.isDebugOrPseudoInst()) return false;
  return instruction.isTerminator() || instruction.mayHaveSideEffects() ||
         llvm::isa<llvm::CallBase>(instruction);
}

class FunctionReader {
 public:
  FunctionReader(const llvm::Function& function, const Structs& structs, Symbol& symbol)
      : function_(function), structs_(structs), symbol_(symbol) {}

  void read() {
    count();
    for (const llvm::BasicBlock& block : function_) {
      Names& places = symbol_.blocks.emplace_back();
      const std::size_t first = symbol_.statements.size();
      for (const llvm::Instruction& instruction : block) {
        const llvm::DILocation* at = instruction.getDebugLoc().get();
        if (at != nullptr && at->getLine() != 0 && !instruction.isDebugOrPseudoInst()) {
          line_ = at->getLine();
          places.insert(host::place_of(symbol_.file, line_, at->getColumn()));
        }
        if (is_statement(instruction)) add(instruction);
      }
      symbol_.statements[first].text.insert(0, cases_[&block]);
    }
  }

 private:
  void count() {
    std::size_t blocks = 0, locals = 0, statements = 0;
    for (const llvm::BasicBlock& block : function_) ordinals_[&block] = blocks++;
    for (const llvm::Instruction& instruction : llvm::instructions(function_)) {
      ordinals_[&instruction] = llvm::isa<llvm::AllocaInst>(instruction) ? locals++ : statements;
      statements += is_statement(instruction) ? 1 : 0;
      // A label belongs to the code that it leads to, since the switch itself is always reached.
      if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&instruction)) {
        for (const auto& each : choice->cases())
          cases_[each.getCaseSuccessor()] +=
              std::format("case {}: ", each.getCaseValue()->getSExtValue());
      }
    }
  }

  void add(const llvm::Instruction& instruction) {
    const llvm::BasicBlock* block = instruction.getParent();
    Statement statement{.line = line_,
                        .block = ordinals_.at(block),
                        .clears_local_field = clears_local_field(instruction)};
    const auto spell = [&](Style style) {
      return Speller(structs_, ordinals_, style, statement).spell_statement(instruction);
    };
    statement.exact = spell(Style::exact);
    statement.constant_local = constant_local_set_by(instruction);
    const bool is_branch =
        instruction.isTerminator() && !llvm::isa<llvm::CallBase, llvm::SwitchInst>(instruction);
    const unsigned ways = is_branch ? instruction.getNumSuccessors() : 0;
    // Going on to the next block is nothing that the source says.
    if (ways != 1 || instruction.getSuccessor(0) != block->getNextNode())
      statement.text = spell(Style::named);
    if (!statement.callee.empty()) statement.use = spell(Style::outline);
    for (unsigned way = 0; ways == 2 && way < ways; ++way) {
      const llvm::BasicBlock* target = instruction.getSuccessor(way);
      const llvm::DILocation* at = instruction.getDebugLoc().get();
      const bool is_join = target->getSinglePredecessor() == nullptr && at != nullptr &&
                           host::is_jit_source(symbol_.file);
      statement.ways.push_back(
          {ordinals_.at(target), is_join
                                     ? host::place_of(symbol_.file, at->getLine(), at->getColumn(),
                                                      way == 0 ? "true" : "false")
                                     : ""});
    }
    symbol_.references.insert(statement.references.begin(), statement.references.end());
    symbol_.statements.push_back(std::move(statement));
  }

  const llvm::Function& function_;
  const Structs& structs_;
  Symbol& symbol_;
  Ordinals ordinals_;
  std::map<const llvm::BasicBlock*, std::string> cases_;
  unsigned line_ = symbol_.line;
};

void place_symbol(const llvm::GlobalValue& value, Symbol& symbol) {
  const auto place = [&](const auto* source) {
    symbol.file = source->getFilename();
    symbol.line = source->getLine();
  };
  if (const auto* function = llvm::dyn_cast<llvm::Function>(&value)) {
    if (function->getSubprogram() != nullptr) place(function->getSubprogram());
  } else if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&value)) {
    llvm::SmallVector<llvm::DIGlobalVariableExpression*> sources;
    variable->getDebugInfo(sources);
    if (!sources.empty()) place(sources[0]->getVariable());
  }
}

Symbol read_symbol(const llvm::GlobalValue& value, const Structs& structs,
                   const std::string& file) {
  Symbol symbol{.file = file,
                .is_function = llvm::isa<llvm::Function>(value),
                .is_weak = value.hasWeakLinkage(),
                .is_static = value.hasLocalLinkage(),
                .section = value.getSection().str()};
  place_symbol(value, symbol);
  symbol.head = std::format("{} {} {} {} ", spell_type(value.getValueType()), symbol.is_weak,
                            symbol.is_static, symbol.section);
  if (symbol.is_function) {
    FunctionReader(llvm::cast<llvm::Function>(value), structs, symbol).read();
    return symbol;
  }
  // A variable's operand is its content, and that of an alias is what it stands for.
  Statement content;
  const Ordinals none;
  symbol.head += Speller(structs, none, Style::named, content).spell(value.getOperand(0));
  symbol.references = std::move(content.references);
  return symbol;
}

}  // namespace

Symbols read_symbols(const fs::path& bitcode) {
  llvm::LLVMContext context;
  const auto module = host::read_module(bitcode, context);
  const std::string file = replace_all(module->getSourceFileName(), tree::kViewFromObjects, "");
  const Structs structs(*module);
  Symbols symbols;
  structs.list_in(symbols);
  for (const llvm::GlobalValue& value : module->global_values()) {
    const llvm::StringRef name = value.getName();
    if (value.isDeclaration() || name.contains('.') || name.starts_with("__UNIQUE_ID")) continue;
    symbols.by_name.emplace(name, read_symbol(value, structs, file));
  }
  return symbols;
}

}  // namespace jitcheck::change
