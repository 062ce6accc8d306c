#include "generators/accesses.hpp"

#include <utility>

#include "bpf/case/environment.hpp"

namespace jitcheck::generators {
namespace {

using bpf::form_named;
using bpf::kFramePointer;
using bpf::only;
using bpf::Register;
using Type = Content::Type;

// Bits of Gene::variant.
enum Variant : std::uint8_t {
  kUnaligned,
  kAlsoUnaligned,
  kAtFrameBottom,
  kReusesPointer,
  kAliases,
  kAlsoAliases,
  kMatches
};

// Where an access goes, as an offset in the area of that type.
Content choose_target(Writer& writer, const Gene& gene, const bpf::Form& form,
                      unsigned frame_size) {
  const auto place = static_cast<Place>(gene.span % kPlaceCount);
  const bool may_be_on_stack = place != Place::context && place != Place::data;
  const bool unaligned = !(writer.heeds_verifier && may_be_on_stack) && gene.has(kUnaligned) &&
                         gene.has(kAlsoUnaligned) && !form.must_be_aligned();
  const unsigned step = unaligned ? 1 : form.size;
  const auto slot_in = [&](unsigned size) {
    return writer.random.below(((size - form.size) / step) + 1) * step;
  };
  if (place <= Place::stack_by_copy && frame_size >= form.size) {
    const std::size_t deepest = frame_size / step * step;
    std::size_t depth = gene.has(kAtFrameBottom) ? deepest : form.size + slot_in(frame_size);
    // A load prefers bytes that an earlier instruction has stored, which saves adding a store for
    // it.
    for (std::size_t tried = 0;
         form.kind != bpf::Kind::store && writer.known.numbers.any() && tried < deepest &&
         !writer.stack_holds_number(-static_cast<std::int32_t>(depth), form.size);
         tried += step) {
      depth = depth + step > deepest ? form.size : depth + step;
    }
    return {Type::frame, -static_cast<std::int32_t>(depth)};
  }
  if (place == Place::argument && writer.find(Type::argument)) {
    return {Type::argument, static_cast<std::int32_t>(slot_in(kArgumentSize))};
  }
  if (place == Place::data) return {Type::data, static_cast<std::int32_t>(slot_in(kDataSize))};
  return {Type::context, static_cast<std::int32_t>(slot_in(kContextSize))};
}

// Points a register at the target, less the offset that the gene wishes for.
Register choose_base(Writer& writer, const Gene& gene, Content target, unsigned wish,
                     bpf::Registers taken) {
  const bool is_direct =
      target.type == Type::frame && static_cast<Place>(gene.span % kPlaceCount) == Place::stack;
  if (is_direct) return kFramePointer;
  const Register reg = writer.writable(wish, taken);
  const Content held = writer.known.registers[reg];
  const bool reaches =
      held.type == target.type && std::in_range<std::int16_t>(target.offset - held.offset);
  if (!reaches || !gene.has(kReusesPointer)) writer.need_base(reg, target, gene.offset);
  return reg;
}

}  // namespace

void build_access(Writer& writer, const Gene& gene, const bpf::Form& form, unsigned frame_size) {
  const bool compares = form.op == bpf::Op::cmpxchg;
  if (compares && bpf::includes(writer.reserved, 0)) return;
  const bool loads = form.kind == bpf::Kind::load;
  bpf::Instruction access{.form = &form,
                          .imm = form.has_imm ? static_cast<std::int32_t>(gene.value) : 0};
  // The operands first, as making them may overwrite a pointer.
  const Register value = writer.writable(loads ? gene.first : gene.second);
  bpf::Registers operands = compares ? only(writer.need_number(0)) : 0;
  if (!loads && form.has_src) operands |= only(writer.need_number(value));

  const Content target = choose_target(writer, gene, form, frame_size);
  const bool in_frame = target.type == Type::frame;
  if (in_frame && form.kind != bpf::Kind::store) writer.need_stack_number(target.offset, form.size);
  // An address in a region is a number like any other, so it may be an operand too.
  const bool aliases = (loads || !writer.heeds_verifier) && gene.has(kAliases) &&
                       gene.has(kAlsoAliases) && !gene.has(kMatches) && !in_frame &&
                       target.type != Type::argument;
  unsigned wish = loads ? gene.second : gene.first;
  if (aliases) wish = compares && gene.has(kUnaligned) ? 0 : value;
  const Register base = choose_base(writer, gene, target, wish, aliases ? 0 : operands);
  access.off = static_cast<std::int16_t>(target.offset - writer.known.registers[base].offset);
  access.dst = loads ? value : base;
  if (form.has_src) access.src = loads ? base : value;
  if (compares && gene.has(kMatches) && base != 0) {
    writer.put({&form_named(form.size == 8 ? "ldxdw" : "ldxw"), 0, base, access.off});
  }
  writer.put(access);
  if (in_frame) writer.mark_stack(target.offset, form.size, true);
}

void build_probed_load(Writer& writer, const Gene& gene, const bpf::Form& form) {
  const Register base = writer.writable(gene.second);
  if (gene.has(kMatches)) {
    const Range hole = writer.random.pick(bpf::kHoles);
    writer.set_constant(base, hole.start +
                                  writer.random.below(gene.has(kAliases) ? 64 : hole.size - 8) -
                                  as_word(gene.offset));
  } else {
    writer.need_pointer(
        base,
        {Type::data, static_cast<std::int32_t>(writer.random.below(kDataSize - 8)) - gene.offset});
  }
  writer.put({&form, writer.writable(gene.first), base, gene.offset});
}

void build_arena_access(Writer& writer, const Gene& gene, const bpf::Form& form) {
  const bool loads = form.kind == bpf::Kind::load;
  if (form.op == bpf::Op::cmpxchg && bpf::includes(writer.reserved, 0)) return;
  if (form.op == bpf::Op::cmpxchg) writer.need_number(0);
  const Register value = writer.writable(loads ? gene.first : gene.second);
  if (!loads && form.has_src) writer.need_number(value);

  // A pointer has 32 bits, so the offset's sign decides which page it can reach.
  const bool is_last_page = gene.offset > 0 || (gene.offset == 0 && gene.has(kAtFrameBottom));
  const unsigned step = gene.has(kUnaligned) && !form.must_be_aligned() ? 1 : form.size;
  Word target = writer.random.below((kArenaDataSize - form.size) / step) * step;
  target += is_last_page ? bpf::kArenaSize - bpf::kPageSize : 0;
  if (gene.has(kMatches) && gene.has(kAliases))
    target = (target ^ (Word{1} << writer.random.between(16, 31)));
  const Word pointer = target - as_word(gene.offset);

  const Register output = form.op == bpf::Op::cmpxchg ? 0 : value;
  const Register base = writer.writable(loads ? gene.second : gene.first,
                                        writer.heeds_verifier && form.fetches ? only(output) : 0);
  if (gene.has(kReusesPointer)) {
    writer.set_constant(base, bpf::Machine().user_arena + pointer);
    writer.put(with_src(form_named("cast_kernel"), base, base));
  } else {
    writer.put("mov32_imm", base, static_cast<std::int32_t>(pointer));
  }
  const Register source = loads ? base : value;
  writer.put({&form, loads ? value : base, form.has_src ? source : Register{0}, gene.offset,
              form.has_imm ? static_cast<std::int32_t>(gene.value) : 0});
}

void build_spill(Writer& writer, const Gene& gene, unsigned frame_size) {
  if (frame_size < 8) return;
  const auto slot =
      static_cast<std::int16_t>(-8 * as_signed(writer.random.between(1, frame_size / 8)));
  Register pointer = kFramePointer;
  if (gene.has(kReusesPointer)) {
    pointer = writer.writable(gene.second);
    writer.need_pointer(pointer, {Type::frame, writer.keeps_pointers_inside ? slot : gene.offset});
  }
  const Content spilled = writer.known.registers[pointer];
  const Register filled = writer.writable(gene.first);
  writer.put({&form_named("stxdw"), kFramePointer, pointer, slot});
  writer.put({&form_named("ldxdw"), filled, kFramePointer, slot});
  writer.known.registers[filled] = spilled;
  // The slot gets a number again, as the next turn of a loop may load one from it.
  const auto numbers = writer.known.numbers;
  writer.mark_stack(slot, 8, false);
  if (numbers != writer.known.numbers || writer.keeps_pointers_inside)
    writer.need_stack_number(slot, 8);
}

}  // namespace jitcheck::generators
