// Branches, hints, barriers and system registers.
#pragma once

#include <array>

#include "arm64/semantics/operands.hpp"

namespace jitcheck::arm64 {

template <class M>
auto relative_target(Operands<M>& op, unsigned lowest, unsigned count) {
  return op.machine.pc() + shift_left(op.signed_bits(lowest, count), 2);
}

template <class M>
void link(Operands<M>& op) {
  op.machine.write(kLinkRegister, Register31::zero, op.machine.pc() + 4);
}

template <class M>
Outcome branch_immediate(Operands<M>& op) {
  const bool calls = op.flag(31);
  if (calls) link(op);
  op.machine.branch(relative_target(op, 0, 26), calls ? Branch::direct_call : Branch::direct);
  return Outcome::done;
}

template <class M>
Outcome branch_register(Operands<M>& op) {
  const unsigned operation = op.choice(21, 2);
  if (operation == 3) return Outcome::undefined;
  const auto target = op.x(kRn);
  if (operation == 1) link(op);
  constexpr std::array kKinds{Branch::indirect, Branch::indirect_call, Branch::ret};
  op.machine.branch(target, kKinds[operation]);
  return Outcome::done;
}

template <class M>
Outcome branch_conditional(Operands<M>& op) {
  op.machine.branch_if(op.condition_holds(0), relative_target(op, 5, 19));
  return Outcome::done;
}

template <class M>
Outcome compare_and_branch(Operands<M>& op) {
  const auto is_zero = equal(zero_extend(op.x(kRt), op.width()), 0);
  op.machine.branch_if(op.flag(24) ? !is_zero : is_zero, relative_target(op, 5, 19));
  return Outcome::done;
}

template <class M>
Outcome test_and_branch(Operands<M>& op) {
  const auto bit =
      field(shift_right(op.x(kRt), shift_left(op.bits(31, 1), 5) | op.bits(19, 5)), 0, 1);
  op.machine.branch_if(equal(bit, op.bits(24, 1)), relative_target(op, 5, 14));
  return Outcome::done;
}

template <class M>
Outcome hint(Operands<M>& op) {
  op.machine.hint(op.choice(5, 7));
  return Outcome::done;
}

// DSB and DMB. The option's upper half is the domain, and its lower half the kinds of access.
template <class M>
Outcome data_barrier(Operands<M>& op) {
  constexpr unsigned kNonShareable = 1;
  constexpr std::array kKinds{Barrier::other, Barrier::loads, Barrier::stores, Barrier::full};
  op.machine.barrier(op.choice(10, 2) == kNonShareable ? Barrier::other : kKinds[op.choice(8, 2)]);
  // DSB has SSBB and PSSBB among the options that name no kind of access.
  const bool is_store_bypass = !op.flag(5) && !op.flag(11);
  return op.choice(8, 2) == 0 && !is_store_bypass ? Outcome::reserved : Outcome::done;
}

// ISB and SB.
template <class M>
Outcome instruction_barrier(Operands<M>& op) {
  op.machine.barrier(Barrier::other);
  return op.flag(5) || op.choice(8, 4) == 15 ? Outcome::done : Outcome::reserved;
}

template <class M>
Outcome read_system_register(Operands<M>& op) {
  return op.set(kRt, op.machine.system_register(op.choice(5, 16)));
}

template <class M>
Outcome trap(Operands<M>& /*op*/) {
  return Outcome::trap;
}

}  // namespace jitcheck::arm64
