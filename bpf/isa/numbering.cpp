#include "bpf/isa/numbering.hpp"

namespace jitcheck::bpf {
namespace {

constexpr unsigned kClassBits = 0x07, kClassAndSizeBits = 0x1f;

// Of an access that may fault.
std::uint8_t mode_of(const Form& form, const Numbering& numbers) {
  const bool is_signed = form.op == Op::movsx;
  if (form.space == Space::probed) return is_signed ? numbers.probed_signed : numbers.probed;
  if (form.must_be_aligned()) return numbers.arena_atomic;
  return is_signed ? numbers.arena_signed : numbers.arena;
}

void renumber(Slot& slot, const Form& form, const Numbering& numbers) {
  if (form.has_dst && slot.dst == kAuxiliary) slot.dst = numbers.auxiliary;
  if (form.has_src && slot.src == kAuxiliary) slot.src = numbers.auxiliary;
  if (form.space != Space::plain)
    slot.opcode = (form.opcode & kClassAndSizeBits) | mode_of(form, numbers);
  if (form.op == Op::to_this_cpu) slot.off = numbers.this_cpu;
  switch (form.kind) {
    case Kind::load_argument: slot.src = numbers.parameters; break;
    case Kind::store_argument: slot.dst = numbers.parameters; break;
    case Kind::barrier: slot.opcode = (form.opcode & kClassBits) | numbers.barrier; break;
    case Kind::tail_call:
      slot = {static_cast<std::uint8_t>((form.opcode & kClassBits) | numbers.tail_call)};
      break;
    default: break;
  }
}

}  // namespace

Slot Numbering::slot_for(const Form& form) const {
  std::vector<Slot> slots;
  encode({{.form = &form}}, slots);
  return slots[0];
}

std::optional<Unlinked> Numbering::decode(std::span<const Slot> slots,
                                          std::span<const Form* const> forms) const {
  const Slot& slot = slots[0];
  const Form* found = nullptr;
  for (const Form* form : forms) {
    if ((form->opcode & kClassBits) != (slot.opcode & kClassBits)) continue;
    const Slot model = slot_for(*form);
    const bool computes = form->kind == Kind::alu || form->kind == Kind::cast;
    const bool has_fixed_imm = form->fixed_imm != 0 || form->kind == Kind::atomic;
    if (model.opcode != slot.opcode || (computes && model.off != slot.off) ||
        (has_fixed_imm && form->kind != Kind::tail_call && model.imm != slot.imm) ||
        (form->calls() && form->kind != Kind::tail_call && model.src != slot.src) ||
        (form->kind == Kind::load_argument && slot.src != parameters) ||
        (form->kind == Kind::store_argument && slot.dst != parameters))
      continue;
    // The move of a stack argument looks like a plain access too.
    if (found == nullptr || form->moves_argument()) found = form;
  }
  if (found == nullptr) return std::nullopt;
  Unlinked read = read_operands(*found, slots);
  for (Register* reg : {&read.instruction.dst, &read.instruction.src}) {
    if (*reg == auxiliary) *reg = kAuxiliary;
  }
  return read;
}

void Numbering::encode(const Unlinked& unlinked, std::vector<Slot>& slots) const {
  const std::size_t first = slots.size();
  bpf::encode(unlinked, slots);
  renumber(slots[first], *unlinked.instruction.form, *this);
}

}  // namespace jitcheck::bpf
