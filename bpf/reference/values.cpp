#include "bpf/reference/values.hpp"

#include "bpf/isa/semantics.hpp"

namespace jitcheck::bpf {

// Arithmetic on frame pointers is defined only where it does not depend on the frame's address.
Value compute_value(const Form& form, Value dst, Value src) {
  if (form.op == Op::mov || form.op == Op::movsx || form.op == Op::xchg) dst = Value::number(0);
  if (form.op == Op::mov && form.bits == 64 && src.frame == Value::kCode) return src;
  const Word bits = compute(form, dst.bits, src.bits);
  if (dst.is_number() && src.is_number()) return Value::number(bits);
  if (form.bits != 64 || !dst.is_defined() || !src.is_defined()) return {};
  if (form.op == Op::mov || form.op == Op::xchg) return src;
  if (form.op == Op::add && dst.is_number()) return {bits, src.frame};
  if ((form.op == Op::add || form.op == Op::sub) && src.is_number()) return {bits, dst.frame};
  if (form.op == Op::sub && dst.frame == src.frame) return Value::number(bits);
  return {};
}

std::optional<bool> decide_branch(const Form& form, Value dst, Value src) {
  if (dst.is_number() && src.is_number()) return is_taken(form, dst.bits, src.bits);
  const auto near_its_frame = [](Value value) {
    return value.is_in_frame() && value.bits + 0x10000 < 0x20000;
  };
  const auto is_null = [](Value value) { return value.is_number() && value.bits == 0; };
  if (form.bits != 64 || form.op == Op::jset || !near_its_frame(dst)) return std::nullopt;
  // These comparisons have the same result for every kernel address.
  constexpr Word kSomeFrame = 0xffff'8000'4000'0000;
  if (is_null(src)) return is_taken(form, kSomeFrame, Word{0});
  if (!near_its_frame(src) || src.frame != dst.frame) return std::nullopt;
  return is_taken(form, kSomeFrame + dst.bits, kSomeFrame + src.bits);
}

}  // namespace jitcheck::bpf
