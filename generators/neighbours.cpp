#include "generators/neighbours.hpp"

namespace jitcheck::generators {
namespace {

// Pairs of doublewords are the ones most worth fusing.
const bpf::Form& form_to_pair(const Gene& gene, const Forms& forms, Random& random) {
  if (!random.one_in(3))
    return bpf::form_named(random.pick(std::array{"ldxdw", "stxdw", "stxdw", "stdw"}));
  return forms.pick(random.one_in(2) ? bpf::Kind::load : bpf::Kind::store, gene.form);
}

struct Pair {
  bpf::Instruction first, second;  // the second may be a branch, which skips `skipped`
  std::optional<bpf::Instruction> skipped;

  [[nodiscard]] bpf::Registers registers() const {
    return first.inputs() | second.inputs() | bpf::only(first.dst) | bpf::only(second.dst) |
           (skipped ? skipped->inputs() : 0);
  }
};

// Returns the index of the second.
std::size_t put_in_a_row(Writer& writer, const Pair& pair) {
  writer.put(pair.first);
  const std::size_t second = writer.code.size();
  writer.put(pair.second);
  if (pair.skipped) {
    writer.put(*pair.skipped);
    writer.land(second);
  }
  return second;
}

// How a jump gets to the second instruction.
enum class Way : std::uint8_t { back_by_jump, back_by_test, indirectly, by_jump, by_test };
constexpr unsigned kWayCount = 5;

// What the first writes must hold a value of that kind already, as it may be skipped. The landing
// is taken if `test` is; but `by_jump` and `indirectly` are taken if it is not.
void put_under_jump(Writer& writer, const Forms& forms, const Pair& pair, Way way,
                    const bpf::Instruction& test, const bpf::Instruction& jump) {
  if (way <= Way::back_by_test && forms.may_loop()) {
    const std::size_t around = writer.put_jump(test);
    const std::size_t second = put_in_a_row(writer, pair);
    const std::size_t to_end = writer.put_jump(jump);
    writer.land(around);
    writer.put_jump(way == Way::back_by_jump ? jump : test, second);
    writer.land(to_end);
    return;
  }
  const bpf::Registers taken = pair.registers() | test.inputs();
  if (way == Way::indirectly && forms.has(bpf::Kind::indirect_jump) &&
      std::popcount<unsigned>(taken | writer.reserved) < 8) {
    const bpf::Register label = writer.writable(writer.random.below(bpf::kFramePointer), taken);
    writer.put_jump({.form = &bpf::form_named("lddw_label"), .dst = label}, writer.code.size() + 4);
    writer.put_jump(test, writer.code.size() + 2);
    writer.put({.form = &bpf::form_named("gotox"), .dst = label});
    writer.forget(bpf::only(label));
  } else {
    writer.put_jump(test, writer.code.size() + 2);
    if (way == Way::by_jump) writer.put_jump(jump, writer.code.size() + 2);
  }
  put_in_a_row(writer, pair);
}

// The variant has no part in the choice of the pair, so a mutation can keep the pair and try each
// way.
void put_pair(Writer& writer, const Gene& gene, const Forms& forms, const bpf::Instruction& test,
              const Pair& pair) {
  if (!gene.has(0)) return void(put_in_a_row(writer, pair));
  put_under_jump(writer, forms, pair, static_cast<Way>((gene.variant >> 2) % kWayCount), test,
                 {.form = &forms.pick(bpf::Kind::jump, gene.variant >> 1)});
}

// One pair in many is fused, and a JIT may overlook one kind of jump in many. So this repeats a
// pair of arithmetic under each direct kind. Each is taken, with the flags of equal operands, and
// shows its result.
void put_under_each_jump(Writer& writer, const Forms& forms, const Pair& pair) {
  const bpf::Register result = pair.first.dst;
  for (const Way way : {Way::by_test, Way::by_jump,
                        writer.random.pick(std::array{Way::back_by_jump, Way::back_by_test})}) {
    for (const unsigned bits : {64, 32}) {
      // A verifier cannot tell that two loads give the same, and so keeps both ways of the test.
      const bpf::Register twin =
          writer.writable(writer.random.below(bpf::kFramePointer), pair.registers());
      const auto place = static_cast<std::int16_t>(8 * writer.random.below(kContextSize / 8));
      writer.put(bpf::region_pointer(twin, kContextRegion));
      for (const bpf::Register reg : {result, twin})
        writer.put({&bpf::form_named("ldxdw"), reg, twin, place});
      const bpf::Form& test =
          form_for(way == Way::by_jump ? bpf::Op::jne : bpf::Op::jeq, bits, true);
      put_under_jump(writer, forms, pair, way, with_src(test, result, twin),
                     {.form = &forms.pick(bpf::Kind::jump, bits == 64 ? 0 : 1)});
      writer.show(pair.skipped ? pair.skipped->dst : pair.second.dst);
      for (const bpf::Register reg : {pair.first.src, pair.second.dst, pair.second.src,
                                      pair.skipped.value_or(pair.first).dst}) {
        if (bpf::includes(pair.registers(), reg)) writer.need_number(reg);
      }
    }
  }
}

// Pairs that A64 has one instruction for, or in which the first can set the flags for the second.
constexpr auto kIdioms = [] {
  using enum bpf::Op;
  return std::to_array<std::pair<bpf::Op, bpf::Op>>({{lsh, rsh},
                                                     {lsh, arsh},
                                                     {rsh, bit_and},
                                                     {bit_and, lsh},
                                                     {lsh, add},
                                                     {lsh, bit_or},
                                                     {mul, add},
                                                     {mul, sub},
                                                     {mov, add},
                                                     {mov, sub},
                                                     {mov, bit_and},
                                                     {mov, lsh},
                                                     {add, add},
                                                     {bit_and, jeq},
                                                     {bit_and, jne},
                                                     {sub, jne},
                                                     {add, jeq},
                                                     {rsh, jeq}});
}();

bpf::Instruction with_valid_operands(const bpf::Form& form, bpf::Register dst, bpf::Register src,
                                     Word value) {
  bpf::Instruction made{&form, dst, form.has_src ? src : bpf::Register{0}, 0,
                        form.has_imm ? static_cast<std::int32_t>(value) : 0};
  if (form.shifts()) made.imm &= form.bits - 1;
  if (form.divides() && form.has_imm && made.imm == 0) made.imm = -1;
  return made;
}

// Half are idioms, and the others any arithmetic before more of it or a branch.
std::pair<const bpf::Form*, const bpf::Form*> related_forms(const Forms& forms, Random& random) {
  if (random.one_in(2)) {
    const bpf::Form& first = forms.pick(bpf::Kind::alu, random.next());
    const bpf::Kind second_kind = random.one_in(4) ? bpf::Kind::branch : bpf::Kind::alu;
    return {&first, &forms.pick(second_kind, random.next())};
  }
  const unsigned bits = random.one_in(4) ? 32 : 64;
  const auto form_of = [&](bpf::Op op) {
    const bpf::Form& with_constant = form_for(op, bits, false);
    const bool prefers_constant = with_constant.shifts() || with_constant.jumps();
    return &form_for(op, bits, random.one_in(prefers_constant ? 8 : 2));
  };
  const auto [first, second] = random.pick(kIdioms);
  return {form_of(first), form_of(second)};
}

// A pointer is moved, and then used.
void build_moved_access(Writer& writer, const Gene& gene, const Forms& forms,
                        const bpf::Instruction& test, bpf::Register value) {
  Random& random = writer.random;
  const bpf::Register base = writer.writable(gene.span, test.inputs() | bpf::only(value));
  writer.need_pointer(base, {Content::Type::data, kDataSize / 2});
  const bool loads = random.one_in(2);
  const bpf::Form* form = &forms.pick(loads ? bpf::Kind::load : bpf::Kind::store, gene.form);
  const auto near = [&] { return static_cast<std::int16_t>((8 * random.below(4)) - 8); };
  const bpf::Register source = loads ? base : value;
  put_pair(writer, gene, forms, test,
           {with_imm(bpf::form_named("add64_imm"), base, near()),
            {form, loads ? value : base, form->has_src ? source : bpf::Register{0}, near(),
             form->has_imm ? static_cast<std::int32_t>(gene.value) : 0}});
  writer.forget(bpf::only(base));
}

}  // namespace

void build_neighbours(Writer& writer, const Gene& gene, const Forms& forms,
                      const bpf::Instruction& test, unsigned frame_size) {
  Random& random = writer.random;
  const bpf::Form& form = form_to_pair(gene, forms, random);
  const bool loads = form.kind == bpf::Kind::load;
  const auto size = static_cast<std::int32_t>(form.size);
  const std::array values{writer.need_number(writer.writable(gene.first)),
                          writer.need_number(writer.writable(gene.second))};

  const bool in_frame = frame_size >= 2 * form.size && random.one_in(2);
  const std::size_t slots = (in_frame ? frame_size : kDataSize) / form.size;
  const auto index = static_cast<std::int32_t>(random.below(slots - 1));
  const std::int32_t low = in_frame ? -(index + 2) * size : index * size;
  std::array places{low, low + size};
  if (random.one_in(3)) std::swap(places[0], places[1]);
  if (in_frame) {
    for (const std::int32_t place : places) writer.need_stack_number(place, form.size);
  }

  bpf::Register base = bpf::kFramePointer;
  if (!in_frame) {
    base = writer.writable(gene.span, test.inputs() | bpf::only(values[0]) | bpf::only(values[1]));
    // Offsets up to just past the reach of LDP and STP.
    const std::int32_t offset = (static_cast<std::int32_t>(random.below(140)) - 70) * size;
    writer.need_base(base, {Content::Type::data, low}, random.one_in(2) ? offset : 0);
  }
  const auto access = [&](std::size_t which) {
    const bpf::Register source = loads ? base : values[which];
    return bpf::Instruction{
        &form, loads ? values[which] : base, form.has_src ? source : bpf::Register{0},
        static_cast<std::int16_t>(places[which] - writer.known.registers[base].offset),
        form.has_imm ? static_cast<std::int32_t>(gene.value >> (32 * which)) : 0};
  };
  put_pair(writer, gene, forms, test, {access(0), access(1)});
}

void build_related(Writer& writer, const Gene& gene, const Forms& forms,
                   const bpf::Instruction& test) {
  Random& random = writer.random;
  const bpf::Register result = writer.need_number(writer.writable(gene.first));
  if (random.one_in(8)) return build_moved_access(writer, gene, forms, test, result);
  const bpf::Register other = writer.need_number(writer.writable(gene.second));
  const auto [first, second] = related_forms(forms, random);
  // Compilers shift by these to extend a number, and test most results against zero.
  const Word width = random.pick(std::array<Word, 5>{32, 32, 32, 48, 56});
  const Word value = first->shifts() && !random.one_in(4)
                         ? width
                         : random.pick(std::array{gene.value, Word{1} << random.below(31),
                                                  Word{random.below(64)}});
  const Word next_value = random.one_in(4) ? gene.value >> 32 : (second->jumps() ? 0 : value);
  const bool keeps_dst = second->jumps() || !second->has_src || random.one_in(2);
  Pair pair{with_valid_operands(*first, result, other, value),
            with_valid_operands(*second, keeps_dst ? result : other, keeps_dst ? other : result,
                                next_value)};
  if (second->jumps()) {
    pair.skipped = with_imm(bpf::form_named("xor64_imm"), other, 0x55);
  }
  if (gene.has(0) && gene.has(7) && gene.has(6)) return put_under_each_jump(writer, forms, pair);
  if (!second->jumps() && random.one_in(5)) {
    const bpf::Register base =
        writer.writable(gene.span, test.inputs() | bpf::only(result) | bpf::only(other));
    writer.need_pointer(base, {Content::Type::data});
    const auto place = static_cast<std::int16_t>(8 * random.below(kDataSize / 8));
    if (random.one_in(2)) {
      pair.first = {&forms.pick(bpf::Kind::load, gene.form), result, base, place};
    } else {
      pair.second = {&bpf::form_named(random.pick(std::array{"stxdw", "stxw", "stxb"})), base,
                     result, place};
    }
  }
  put_pair(writer, gene, forms, test, pair);
  // Later code may overwrite the results before it uses them.
  if (random.one_in(2))
    writer.show(pair.second.form->jumps() ? other : pair.second.output().value_or(result));
}

}  // namespace jitcheck::generators
