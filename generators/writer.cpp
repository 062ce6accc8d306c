#include "generators/writer.hpp"

#include <bit>
#include <utility>

#include "generators/edges.hpp"

namespace jitcheck::generators {

using bpf::form_named;
using bpf::kFramePointer;
using bpf::Register;

void Knowledge::merge(const Knowledge& other) {
  for (std::size_t reg = 0; reg < registers.size(); ++reg) {
    if (registers[reg] != other.registers[reg]) registers[reg] = {};
  }
  numbers &= other.numbers;
}

Writer::Writer() { known.registers[kFramePointer] = {Type::frame}; }

void Writer::put(const bpf::Instruction& instruction) {
  code.push_back(instruction);
  if (const auto output = instruction.output()) known.registers[*output] = {Type::number};
}

void Writer::put(std::string_view form, Register dst, std::int64_t imm) {
  put(with_imm(form_named(form), dst, imm));
}

std::size_t Writer::put_jump(bpf::Instruction jump, std::size_t target) {
  jump.target = target;
  code.push_back(jump);
  return code.size() - 1;
}

Register Writer::writable(unsigned wish, bpf::Registers taken) const {
  wish %= kFramePointer;
  while (bpf::includes(reserved | taken, wish) || wish == program_context)
    wish = (wish + 1) % kFramePointer;
  return static_cast<Register>(wish);
}

std::optional<Register> Writer::find(Type type) const {
  for (Register reg = kFramePointer + 1; reg-- > 0;) {
    if (type_of(reg) == type) return reg;
  }
  return std::nullopt;
}

void Writer::set_constant(Register reg, Word value) { put(bpf::constant(reg, value)); }

Register Writer::need_number(unsigned wish) {
  const Register reg = wish % kFramePointer == program_context
                           ? writable(wish)
                           : static_cast<Register>(wish % kFramePointer);
  if (type_of(reg) == Type::number) return reg;
  const auto context = find(Type::context);
  const auto distance = static_cast<std::int64_t>(8 * random.below(kContextSize / 8)) -
                        (context ? known.registers[*context].offset : 0);
  if (context && std::in_range<std::int16_t>(distance) && !random.one_in(4)) {
    put({&form_named("ldxdw"), reg, *context, static_cast<std::int16_t>(distance)});
  } else if (has_type && !random.one_in(3)) {
    load_unknown(reg);
  } else {
    set_constant(reg, edge_value(random));
  }
  return reg;
}

void Writer::need_pointer(Register reg, Content pointer) {
  const auto source = type_of(reg) == pointer.type ? reg : find(pointer.type);
  std::int32_t offset = 0;
  if (source) {
    offset = known.registers[*source].offset;
    if (*source != reg) put(with_src(form_named("mov64_reg"), reg, *source));
  } else {
    put(bpf::region_pointer(reg, pointer.type == Type::context ? kContextRegion : kDataRegion));
  }
  if (offset != pointer.offset) {
    const bool adds = random.one_in(2) || (heeds_verifier && pointer.type != Type::context &&
                                           pointer.type != Type::data);
    put(adds ? "add64_imm" : "sub64_imm", reg,
        adds ? pointer.offset - offset : offset - pointer.offset);
  }
  known.registers[reg] = pointer;
}

void Writer::need_base(Register reg, Content target, std::int32_t wished_offset) {
  if (keeps_pointers_inside) wished_offset = 0;
  // Newer verifiers reject an access through a pointer that lies before its map's value.
  if (heeds_verifier && target.type != Type::frame && wished_offset > target.offset)
    wished_offset = -wished_offset;
  need_pointer(reg, {target.type, target.offset - wished_offset});
}

void Writer::load_unknown(Register reg) {
  put(bpf::region_pointer(reg, kContextRegion));
  put({&form_named("ldxdw"), reg, reg,
       static_cast<std::int16_t>(8 * random.below(kContextSize / 8))});
}

void Writer::show(Register reg) {
  const Register pointer = writable(random.below(kFramePointer), bpf::only(reg));
  need_pointer(pointer, {Type::data});
  put({&form_named("stxdw"), pointer, reg,
       static_cast<std::int16_t>(8 * random.below(kDataSize / 8))});
}

void Writer::forget(bpf::Registers forgotten) {
  for (unsigned reg = 0; reg < kFramePointer; ++reg) {
    if (bpf::includes(forgotten, reg)) known.registers[reg] = {};
  }
}

bool Writer::stack_holds_number(std::int32_t offset, unsigned size) const {
  for (unsigned byte = 0; byte < size; ++byte) {
    if (!known.numbers[-offset - 1 - byte]) return false;
  }
  return true;
}

void Writer::mark_stack(std::int32_t offset, unsigned size, bool holds_number) {
  for (unsigned byte = 0; byte < size; ++byte) known.numbers[-offset - 1 - byte] = holds_number;
}

void Writer::need_stack_number(std::int32_t offset, unsigned size) {
  if (stack_holds_number(offset, size)) return;
  constexpr std::array kStores{"stb", "sth", "stw", "stdw"};
  put({&form_named(kStores[std::countr_zero(size)]), kFramePointer, 0,
       static_cast<std::int16_t>(offset), static_cast<std::int32_t>(edge_value(random))});
  mark_stack(offset, size, true);
}

}  // namespace jitcheck::generators
