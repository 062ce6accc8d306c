#include "bpf/isa/instruction.hpp"

#include <utility>

#include "bpf/isa/builtins.hpp"

namespace jitcheck::bpf {

Registers Instruction::inputs() const {
  switch (kind()) {
    case Kind::exit: return only(0);
    case Kind::tail_call: return only(2) | only(3);
    case Kind::throw_call: return only(1);
    case Kind::load_argument: return 0;
    case Kind::builtin_call: return only(builtin_of(*form).arguments + 1) - only(1);
    case Kind::cast:
    case Kind::load: return only(src);
    default: break;
  }
  const bool overwrites_dst = form->op == Op::mov || form->op == Op::movsx || form->is_wide();
  return (form->has_dst && !overwrites_dst ? only(dst) : 0) | (form->has_src ? only(src) : 0) |
         (form->op == Op::cmpxchg ? only(0) : 0);
}

std::optional<Register> Instruction::output() const {
  if (kind() == Kind::alu || kind() == Kind::load || kind() == Kind::load_argument ||
      kind() == Kind::load_context || kind() == Kind::cast || form->is_wide())
    return dst;
  if (form->op == Op::cmpxchg || kind() == Kind::helper_call || kind() == Kind::builtin_call)
    return 0;
  if (form->fetches) return src;
  return std::nullopt;
}

bool Instruction::ends_segment() const {
  const bool is_plain_access = form->accesses_memory() && !form->stands_alone();
  return kind() != Kind::alu && kind() != Kind::cast && !is_plain_access && !form->is_wide() &&
         !form->moves_argument();
}

Instruction constant(Register dst, std::uint64_t value) {
  const auto number = static_cast<std::int64_t>(value);
  return with_imm(form_named(std::in_range<std::int32_t>(number) ? "mov64_imm" : "lddw"), dst,
                  number);
}

std::vector<std::uint32_t> slot_positions(std::span<const Instruction> code) {
  std::vector<std::uint32_t> positions{0};
  positions.reserve(code.size() + 1);
  for (const Instruction& instruction : code) {
    positions.push_back(positions.back() + instruction.slots());
  }
  return positions;
}

}  // namespace jitcheck::bpf
