// Loads, stores and atomics on general registers.
#pragma once

#include "arm64/semantics/operands.hpp"

namespace jitcheck::arm64 {

template <class M>
auto base_address(Operands<M>& op) {
  op.machine.use_stack_pointer_if(op.is_31(kRn));
  return op.x_or_sp(kRn);
}

template <class M>
unsigned access_size(Operands<M>& op) {
  return 1U << op.choice(30, 2);
}

// The part that all addressing modes share; bits 23 and 22 give direction and extension.
template <class M, class W>
Outcome transfer(Operands<M>& op, const W& address, bool ordered = false) {
  const unsigned size = access_size(op);
  const unsigned operation = op.choice(22, 2);
  if (operation == 0) {
    op.machine.store(address, {.size = size, .release = ordered}, zero_extend(op.x(kRt), size * 8));
    return Outcome::done;
  }
  if (operation == 2 && size == 8) return Outcome::unknown;  // a prefetch
  if (operation == 3 && size >= 4) return Outcome::undefined;
  const W loaded = op.machine.load(address, {.size = size, .acquire = ordered});
  if (operation == 1) return op.set(kRt, loaded);
  return op.set(kRt, zero_extend(sign_extend(loaded, size * 8), operation == 2 ? 64 : 32));
}

template <class M>
Outcome load_store_scaled(Operands<M>& op) {
  return transfer(op, base_address(op) + shift_left(op.bits(10, 12), op.choice(30, 2)));
}

template <class M>
Outcome load_store_unscaled(Operands<M>& op) {
  return transfer(op, base_address(op) + op.signed_bits(12, 9));
}

template <class M>
Outcome load_store_unscaled_ordered(Operands<M>& op) {
  return transfer(op, base_address(op) + op.signed_bits(12, 9), true);
}

template <class M>
Outcome load_store_indexed(Operands<M>& op) {
  if (op.machine.decide(op.same(kRn, kRt) && !op.is_31(kRn))) return Outcome::unpredictable;
  const auto base = base_address(op);
  const auto moved = base + op.signed_bits(12, 9);
  const Outcome outcome = transfer(op, op.flag(11) ? moved : base);
  return outcome == Outcome::done ? op.set(kRn, moved, Register31::stack_pointer) : outcome;
}

template <class M>
Outcome load_store_register_offset(Operands<M>& op) {
  if (!op.flag(14)) return Outcome::undefined;
  const auto index = extend(op.x(kRm), op.choice(13, 3));
  return transfer(op, base_address(op) + shift_left(index, op.flag(12) ? op.choice(30, 2) : 0));
}

template <class M>
Outcome load_literal(Operands<M>& op) {
  const unsigned operation = op.choice(30, 2);
  if (operation == 3) return Outcome::unknown;  // a prefetch
  const auto address = op.machine.pc() + shift_left(op.signed_bits(5, 19), 2);
  const auto loaded = op.machine.load(address, {.size = operation == 1 ? 8U : 4U});
  return op.set(kRt, operation == 2 ? sign_extend(loaded, 32) : loaded);
}

template <class M>
Outcome load_store_pair(Operands<M>& op) {
  const unsigned operation = op.choice(30, 2);
  const unsigned mode = op.choice(23, 2);  // non-temporal, post-index, offset, pre-index
  const bool loads = op.flag(22);
  const bool writes_back = mode % 2 == 1;
  if (operation == 3 || (operation == 1 && (!loads || mode == 0))) return Outcome::unknown;
  if ((loads && op.machine.decide(op.same(kRt, kRt2))) ||
      (writes_back &&
       op.machine.decide((op.same(kRn, kRt) || op.same(kRn, kRt2)) && !op.is_31(kRn)))) {
    return Outcome::unpredictable;
  }
  const unsigned size = operation == 2 ? 8 : 4;
  const auto base = base_address(op);
  const auto moved = base + shift_left(op.signed_bits(15, 7), size == 8 ? 3 : 2);
  auto address = mode == 1 ? base : moved;
  for (const unsigned reg : {kRt, kRt2}) {
    if (loads) {
      const auto loaded = op.machine.load(address, {.size = size});
      op.set(reg, operation == 1 ? sign_extend(loaded, 32) : loaded);
    } else {
      op.machine.store(address, {.size = size}, zero_extend(op.x(reg), size * 8));
    }
    address = address + size;
  }
  return writes_back ? op.set(kRn, moved, Register31::stack_pointer) : Outcome::done;
}

template <class M>
Outcome load_exclusive(Operands<M>& op) {
  if (op.machine.decide(!op.is_31(kRs) || !op.is_31(kRt2))) return Outcome::unpredictable;
  return op.set(
      kRt, op.machine.load(base_address(op),
                           {.size = access_size(op), .acquire = op.flag(15), .exclusive = true}));
}

template <class M>
Outcome store_exclusive(Operands<M>& op) {
  if (op.machine.decide(op.same(kRs, kRt) || (op.same(kRs, kRn) && !op.is_31(kRn)) ||
                        !op.is_31(kRt2))) {
    return Outcome::unpredictable;
  }
  const Access access{.size = access_size(op), .release = op.flag(15), .exclusive = true};
  return op.set(kRs, op.machine.store_exclusive(base_address(op), access,
                                                zero_extend(op.x(kRt), access.size * 8)));
}

// LDAR and STLR.
template <class M>
Outcome load_store_ordered(Operands<M>& op) {
  if (op.machine.decide(!op.is_31(kRs) || !op.is_31(kRt2))) return Outcome::unpredictable;
  const unsigned size = access_size(op);
  if (op.flag(22))
    return op.set(kRt, op.machine.load(base_address(op), {.size = size, .acquire = true}));
  op.machine.store(base_address(op), {.size = size, .release = true},
                   zero_extend(op.x(kRt), size * 8));
  return Outcome::done;
}

// Acquire has no effect when the value read goes to the zero register.
template <class M, class Update>
Outcome read_modify_write(Operands<M>& op, unsigned result, bool acquire, bool release,
                          Update update) {
  const unsigned size = access_size(op);
  const auto address = base_address(op);
  const bool acquires = acquire && op.machine.decide(!op.is_31(result));
  const auto old = op.machine.load(address, {.size = size, .acquire = acquires, .atomic = true});
  const auto operand = zero_extend(op.x(kRs), size * 8);
  op.machine.store(address, {.size = size, .release = release, .atomic = true},
                   zero_extend(update(old, operand), size * 8));
  return op.set(result, old);
}

template <class M>
Outcome compare_and_swap(Operands<M>& op) {
  return read_modify_write(
      op, kRs, op.flag(22), op.flag(15), [&](const auto& old, const auto& expected) {
        return select(equal(old, expected), zero_extend(op.x(kRt), access_size(op) * 8), old);
      });
}

template <class M>
Outcome atomic_memory(Operands<M>& op) {
  using W = typename M::Value;
  const unsigned operation = op.choice(12, 4);
  if (operation > 8) return Outcome::unknown;
  const unsigned bits = access_size(op) * 8;
  return read_modify_write(
      op, kRt, op.flag(23), op.flag(22), [&](const W& old, const W& operand) -> W {
        const auto is_less = [&] {
          return less_signed(sign_extend(old, bits), sign_extend(operand, bits));
        };
        switch (operation) {
          case 0: return old + operand;
          case 1: return old & ~operand;
          case 2: return old ^ operand;
          case 3: return old | operand;
          case 4: return select(is_less(), operand, old);
          case 5: return select(is_less(), old, operand);
          case 6: return select(less_unsigned(old, operand), operand, old);
          case 7: return select(less_unsigned(old, operand), old, operand);
          default: return operand;
        }
      });
}

}  // namespace jitcheck::arm64
