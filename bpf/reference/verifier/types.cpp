#include "bpf/reference/verifier/types.hpp"

namespace jitcheck::bpf {

void Type::merge(const Type& other) {
  if (of != other.of || index != other.index) {
    *this = {is_pointer() || other.is_pointer() ? Of::mixed : Of::nothing};
    return;
  }
  if (offset != other.offset) offset.reset();
  may_be_context |= other.may_be_context;
  may_be_map |= other.may_be_map;
}

void TypeState::merge(const TypeState& other) {
  for (unsigned reg = 0; reg < kRegisterCount; ++reg) registers[reg].merge(other.registers[reg]);
  for (const auto& [slot, type] : other.spills) spills.try_emplace(slot, kNumber);
  for (auto& [slot, type] : spills)
    type.merge(other.spills.contains(slot) ? other.spills.at(slot) : kNumber);
  for (auto& [index, type] : stack_arguments) {
    const bool is_in_both = arguments_are_incoming == other.arguments_are_incoming &&
                            other.stack_arguments.contains(index);
    type.merge(is_in_both ? other.stack_arguments.at(index) : Type{});
  }
}

void TypeState::end_call() {
  forget(kCallerSaved);
  stack_arguments.clear();
}

void TypeState::forget(Registers forgotten) {
  for (unsigned reg = 0; reg < kRegisterCount; ++reg) {
    if (includes(forgotten, reg)) registers[reg] = {};
  }
}

}  // namespace jitcheck::bpf
