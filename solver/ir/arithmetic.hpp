// LLVM's integer operations, on symbolic values.
#pragma once

#include <span>

#include "solver/ir/program.hpp"

namespace jitcheck::solver::ir {

inline Value value_of(std::span<const Value> locals, const Operand& operand) {
  if (operand.kind == Operand::Kind::local) return locals[operand.value];
  return {operand.value, operand.kind == Operand::Kind::undefined};
}

// An instruction's operands, read where they lie: copying them costs more than most operations.
struct Operands {
  std::span<const Operand> named;
  std::span<const Value> locals;

  [[nodiscard]] std::size_t size() const { return named.size(); }
  Value operator[](std::size_t index) const { return value_of(locals, named[index]); }
};

inline Condition truth_of(const Value& value) { return Condition::from_bit(value.bits & 1); }

// An instruction up to Opcode::element_address. Dividing by zero gives poison too.
void compute_into(std::span<Value> locals, const Instruction& instruction);

}  // namespace jitcheck::solver::ir
