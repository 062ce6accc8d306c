// What BPF instructions compute, by RFC 9669, over any word type. Immediates arrive
// sign-extended to 64 bits. The machine is little-endian.
#pragma once

#include "bpf/isa/form.hpp"
#include "support/error.hpp"
#include "support/word.hpp"

namespace jitcheck::bpf {

// The new dst of an arithmetic instruction, or of a load that read `src`.
template <class W>
W compute(const Form& form, const W& dst, const W& src) {
  const unsigned bits = form.bits;
  const auto narrow = [bits](const W& value) { return zero_extend(value, bits); };
  const auto count = [&] { return zero_extend(src, bits == 64 ? 6 : 5); };
  // With a quotient of zero for a divisor of zero, this leaves dst as the RFC requires.
  const auto remainder = [&](const W& quotient) {
    return narrow(dst - multiply(quotient, src, bits));
  };
  switch (form.op) {
    case Op::add: return narrow(dst + src);
    case Op::sub: return narrow(dst - src);
    case Op::mul: return multiply(dst, src, bits);
    case Op::div: return divide_unsigned(dst, src, bits);
    case Op::sdiv: return divide_signed(dst, src, bits);
    case Op::mod: return remainder(divide_unsigned(dst, src, bits));
    case Op::smod: return remainder(divide_signed(dst, src, bits));
    case Op::bit_or: return narrow(dst | src);
    case Op::bit_and: return narrow(dst & src);
    case Op::bit_xor: return narrow(dst ^ src);
    case Op::lsh: return narrow(shift_left(dst, count()));
    case Op::rsh: return shift_right(narrow(dst), count());
    case Op::arsh: return narrow(shift_right_signed(sign_extend(dst, bits), count()));
    case Op::neg: return narrow(W(0) - dst);
    case Op::mov:
    case Op::xchg: return narrow(src);
    case Op::movsx: return narrow(sign_extend(src, form.size * 8));
    case Op::to_le: return zero_extend(dst, form.size * 8);
    case Op::to_be:
    case Op::bswap: return reverse_bytes(dst, form.size);
    default: throw ToolError("{} computes no value", form.name);
  }
}

template <class W>
Truth<W> is_taken(const Form& form, const W& dst, const W& src) {
  // Sign extension keeps the unsigned order too.
  const W left = sign_extend(dst, form.bits);
  const W right = sign_extend(src, form.bits);
  switch (form.op) {
    case Op::jeq: return equal(left, right);
    case Op::jne: return !equal(left, right);
    case Op::jgt: return less_unsigned(right, left);
    case Op::jge: return !less_unsigned(left, right);
    case Op::jlt: return less_unsigned(left, right);
    case Op::jle: return !less_unsigned(right, left);
    case Op::jsgt: return less_signed(right, left);
    case Op::jsge: return !less_signed(left, right);
    case Op::jslt: return less_signed(left, right);
    case Op::jsle: return !less_signed(right, left);
    case Op::jset: return !equal(left & right, 0);
    default: throw ToolError("{} is no branch", form.name);
  }
}

template <class W>
W cast_address(const Form& form, const W& src, const W& user_arena, const W& this_cpu_offset) {
  const W offset = zero_extend(src, 32);
  if (form.op == Op::to_this_cpu) return src + this_cpu_offset;
  if (form.op == Op::to_kernel) return offset;
  return select(equal(offset, 0), W(0), (user_arena & ~mask_of(32)) | offset);
}

// What an atomic leaves in memory that held `old`.
template <class W>
W atomic_result(const Form& form, const W& old, const W& src, const W& r0) {
  if (form.op != Op::cmpxchg) return compute(form, old, src);
  return select(equal(old, zero_extend(r0, form.bits)), zero_extend(src, form.bits), old);
}

}  // namespace jitcheck::bpf
