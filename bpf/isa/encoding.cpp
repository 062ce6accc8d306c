#include "bpf/isa/encoding.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/word.hpp"

namespace jitcheck::bpf {
namespace {

bool distance_is_in_imm(const Form& form) {
  return form.kind == Kind::local_call || (form.kind == Kind::jump && form.bits == 32);
}

}  // namespace

Unlinked read_operands(const Form& form, std::span<const Slot> slots) {
  const Slot& first = slots[0];
  Unlinked read{{.form = &form}};
  if (form.has_dst) read.instruction.dst = first.dst;
  if (form.has_src) read.instruction.src = first.src;
  if (form.has_imm) read.instruction.imm = first.imm;
  if (form.has_off()) read.instruction.off = first.off;
  if (form.names_instruction()) read.distance = first.off;
  if (distance_is_in_imm(form)) read.distance = first.imm;
  if (form.is_wide() && slots.size() > 1) {
    read.instruction.imm = as_signed(zero_extend(first.imm, 32) | (as_word(slots[1].imm) << 32));
  }
  return read;
}

bool reaches(const Form& form, std::int64_t distance) {
  return distance_is_in_imm(form) ? std::in_range<std::int32_t>(distance)
                                  : std::in_range<std::int16_t>(distance);
}

std::optional<std::int64_t> jump_distance(const Slot& slot) {
  static const auto by_opcode = [] {
    std::array<const Form*, 256> forms{};
    for (const Form& form : all_forms()) {
      if (form.jumps() || form.kind == Kind::may_goto) forms[form.opcode] = &form;
    }
    return forms;
  }();
  const Form* form = by_opcode[slot.opcode];
  if (form == nullptr) return std::nullopt;
  return distance_is_in_imm(*form) ? slot.imm : slot.off;
}

std::vector<std::uint32_t> jump_targets_in(std::span<const Slot> slots) {
  std::vector<std::uint32_t> targets;
  for (std::size_t index = 0; index < slots.size(); ++index) {
    const auto distance = jump_distance(slots[index]);
    if (distance && index + 1 + *distance < slots.size()) targets.push_back(index + 1 + *distance);
  }
  return targets;
}

void encode(const Unlinked& unlinked, std::vector<Slot>& slots) {
  const auto& [instruction, distance] = unlinked;
  const Form& form = *instruction.form;
  Slot slot{form.opcode, instruction.dst, instruction.src, form.fixed_off, form.fixed_imm};
  if (form.has_off()) slot.off = instruction.off;
  if (form.kind == Kind::load_argument) slot.src = kParameters;
  if (form.kind == Kind::store_argument) slot.dst = kParameters;
  if (form.has_imm) slot.imm = static_cast<std::int32_t>(instruction.imm);
  if (form.kind == Kind::local_call) slot.src = kPseudoCall;
  if (form.fixed_src != 0) slot.src = form.fixed_src;
  if (distance_is_in_imm(form)) {
    slot.imm = static_cast<std::int32_t>(distance);
  } else if (form.names_instruction()) {
    slot.off = static_cast<std::int16_t>(distance);
  }
  slots.push_back(slot);
  if (form.is_wide()) slots.push_back({.imm = static_cast<std::int32_t>(instruction.imm >> 32)});
}

std::optional<Unlinked> decode(std::span<const Slot> slots) {
  static const auto by_opcode = [] {
    std::array<std::vector<const Form*>, 256> forms;
    for (const Form& form : all_forms()) {
      // A reference has no encoding until lowering gives it an address.
      if (form.is_wide() ? form.kind == Kind::load_imm64 : !form.needs_verifier())
        forms[form.opcode].push_back(&form);
    }
    return forms;
  }();
  std::vector<Slot> again;
  for (const Form* form : by_opcode[slots[0].opcode]) {
    const Unlinked candidate = read_operands(*form, slots);
    again.clear();
    encode(candidate, again);
    if (again.size() <= slots.size() && std::ranges::equal(again, slots.first(again.size()))) {
      return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace jitcheck::bpf
