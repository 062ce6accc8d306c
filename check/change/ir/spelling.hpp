// Spells out LLVM values as text that does not depend on the rest of their file.
#pragma once

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <map>
#include <string>

#include "check/change/symbols.hpp"

namespace jitcheck::change {

// The structs of a module, from its debug info.
class Structs {
 public:
  explicit Structs(const llvm::Module& module);

  void list_in(Symbols& symbols) const;
  // "struct.field" for the address of a field or of an element in it, and else empty.
  [[nodiscard]] std::string field_at(const llvm::Value* address) const;

 private:
  const llvm::DataLayout& layout_;
  std::map<std::string, const llvm::DICompositeType*> by_name_;
};

// Statement::text, Statement::exact and Statement::use.
enum class Style : std::uint8_t { named, exact, outline };

// The blocks, local variables and instructions of a function, each counted from 0. An instruction
// has the number of the statements before it.
using Ordinals = std::map<const llvm::Value*, std::size_t>;

class Speller {
 public:
  // It notes in `statement` the symbols and the fields that it meets.
  Speller(const Structs& structs, const Ordinals& ordinals, Style style, Statement& statement)
      : structs_(structs), ordinals_(ordinals), style_(style), statement_(statement) {}

  std::string spell_statement(const llvm::Instruction& instruction);
  std::string spell(const llvm::Value* value);

 private:
  std::string spell_operands(const llvm::User& user);
  std::string spell_constant(const llvm::Constant& constant);
  std::string spell_expression(const llvm::Instruction& instruction);
  std::string spell_call(const llvm::CallBase& call);
  std::string spell_branch(const llvm::Instruction& branch);
  [[nodiscard]] std::string spell_order(const llvm::Instruction& instruction) const;

  const Structs& structs_;
  const Ordinals& ordinals_;
  Style style_;
  Statement& statement_;
  const llvm::Instruction* root_ = nullptr;
  std::set<const llvm::Value*> entered_;
};

std::string spell_type(const llvm::Type* type);

}  // namespace jitcheck::change
