#include "generators/rewrites.hpp"

#include <functional>

#include "bpf/case/context.hpp"
#include "bpf/reference/builtin_calls.hpp"
#include "generators/edges.hpp"

namespace jitcheck::generators {
namespace {

using bpf::Builtin;
using bpf::form_named;
using bpf::kFramePointer;
using bpf::Kind;
using bpf::only;
using bpf::Register;
using Type = Content::Type;

// A load, a store or an atomic, through a pointer that is aligned for any of them.
void access_through(Writer& writer, Register pointer, Register value, const bpf::Form& form,
                    std::int16_t offset, const Gene& gene) {
  const bool loads = form.kind == Kind::load;
  writer.put({&form, loads ? value : pointer,
              form.has_src ? (loads ? pointer : value) : Register{0}, offset,
              form.has_imm ? static_cast<std::int32_t>(gene.value) : 0});
}

const bpf::Form& plain_access(const Forms& forms, const Gene& gene) {
  const bpf::Form& form = forms.pick(gene.has(0) ? Kind::load : Kind::store, gene.form);
  return form.ordered ? form_named("ldxw") : form;
}

void build_packet_access(Writer& writer, const Gene& gene, const Forms& forms,
                         std::span<const bpf::ContextField> fields) {
  using Use = bpf::ContextField::Use;
  const Register value = writer.need_number(writer.writable(gene.first));
  const Register start = writer.writable(gene.second, only(value));
  const Register end = writer.writable(gene.span, only(value) | only(start));
  const Register limit = writer.writable(gene.variant, only(value) | only(start) | only(end));
  for (const auto& [reg, use] : {std::pair{start, Use::packet_start}, {end, Use::packet_end}})
    writer.put({&form_named("ctx_ldxw"), reg, *writer.program_context,
                static_cast<std::int16_t>(
                    std::ranges::find(fields, use, &bpf::ContextField::use)->offset)});
  const auto offset = static_cast<std::int16_t>(8 * writer.random.below((kContextSize / 8) + 2));
  writer.put(bpf::copy_of(limit, start));
  writer.put("add64_imm", limit, offset + 8);
  const std::size_t skip = writer.put_jump(with_src(form_named("jgt64_reg"), limit, end));
  access_through(writer, start, value, plain_access(forms, gene), offset, gene);
  writer.land(skip);
  writer.forget(only(start) | only(end) | only(limit));
}

class BuiltinWriter {
 public:
  BuiltinWriter(Writer& writer, const Gene& gene, const Forms& forms, unsigned frame_size)
      : writer_(writer),
        random_(writer.random),
        gene_(gene),
        forms_(forms),
        frame_size_(frame_size) {}

  void call(Builtin builtin) {
    writer_.put(call_of(builtin));
    writer_.forget(bpf::kCallerSaved & ~only(0));
  }

  void use_table() {
    const Builtin builtin =
        random_.pick(std::array{Builtin::map_lookup_elem, Builtin::map_lookup_elem,
                                Builtin::map_update_elem, Builtin::map_delete_elem});
    const std::int16_t key = some_slot();
    writer_.load_unknown(2);
    writer_.put("and64_imm", 2, random_.one_in(4) ? -1 : 7);
    if (random_.one_in(4)) writer_.set_constant(2, random_.below(7));
    writer_.put({&form_named("stxdw"), kFramePointer, 2, key});
    writer_.mark_stack(key, 8, true);
    if (builtin == Builtin::map_update_elem) {
      writer_.need_pointer(3, {Type::data, 8});
      writer_.set_constant(4, random_.below(3));
    }
    writer_.need_pointer(2, {Type::frame, key});
    writer_.put(bpf::region_pointer(1, kTableRegion));
    call(builtin);
    // Older trees return only an int from a map's own function.
    if (builtin != Builtin::map_lookup_elem) return show_int();
    unless_null([&] {
      access_through(writer_, 0, 1, plain_access(forms_, gene_),
                     static_cast<std::int16_t>(8 * random_.below(kTableValueSize / 8)), gene_);
    });
  }

  void ask_about_traced_call() {
    const Builtin builtin =
        random_.pick(std::array{Builtin::get_func_arg, Builtin::get_func_arg, Builtin::get_func_ret,
                                Builtin::get_func_arg_cnt, Builtin::get_func_ip});
    const std::int16_t slot = some_slot();
    writer_.need_stack_number(slot, 8);
    if (builtin == Builtin::get_func_arg) {
      writer_.load_unknown(2);
      writer_.put("and64_imm", 2, random_.one_in(4) ? 0x7fffffff : 3);
      writer_.need_pointer(3, {Type::frame, slot});
    }
    if (builtin == Builtin::get_func_ret) writer_.need_pointer(2, {Type::frame, slot});
    writer_.need_pointer(1, {Type::program_context});
    call(builtin);
    writer_.show(0);
    writer_.put({&form_named("ldxdw"), 0, kFramePointer, slot});
    writer_.show(0);
  }

  void iterate() {
    const std::int16_t slot = some_slot();
    const auto call_on_iterator = [&](Builtin builtin) {
      writer_.need_pointer(1, {Type::frame, slot});
      call(builtin);
    };
    const Word start = random_.one_in(2) ? edge_value(random_) : random_.below(5);
    writer_.set_constant(2, start);
    writer_.set_constant(
        3, start + random_.pick(std::array<Word, 7>{0, 1, 2, 3, ~Word{0}, bpf::kMaxLoopTurns,
                                                    bpf::kMaxLoopTurns + 1}));
    call_on_iterator(Builtin::iter_num_new);
    show_int();
    for (std::size_t left = random_.below(4); left != 0; --left) {
      call_on_iterator(Builtin::iter_num_next);
      unless_null([&] { writer_.put({&form_named("ldxw"), 1, 0}); });
    }
    call_on_iterator(Builtin::iter_num_destroy);
    writer_.forget(only(0));
    // The next turn of a loop may load a number from there.
    writer_.mark_stack(slot, 8, false);
    writer_.need_stack_number(slot, 8);
  }

  // A compiler saves registers like this around a helper that it knows the kernel may inline.
  void spill_around_call(unsigned room) {
    const std::size_t count =
        std::min<std::size_t>(random_.between(1, 3), (room - round_up(frame_size_, 8)) / 8);
    const auto slot = [&](std::size_t index) {
      return static_cast<std::int16_t>(-as_signed(round_up(frame_size_, 8) + (8 * (index + 1))));
    };
    for (Register reg = 1; reg <= count; ++reg) writer_.need_number(reg);
    for (Register reg = 1; reg <= count; ++reg)
      writer_.put({&form_named("stxdw"), kFramePointer, reg, slot(count - reg)});
    writer_.put("call_helper", 0, bpf::kGetSmpProcessorId);
    writer_.forget(bpf::kCallerSaved & ~only(0));
    for (Register reg = count; reg >= 1; --reg)
      writer_.put({&form_named("ldxdw"), reg, kFramePointer, slot(count - reg)});
    for (Register reg = 1; reg <= count; ++reg)
      writer_.put(with_src(form_named("add64_reg"), 0, reg));
    writer_.show(0);
  }

 private:
  std::int16_t some_slot() {
    return static_cast<std::int16_t>(-8 * as_signed(random_.between(1, frame_size_ / 8)));
  }

  void show_int() {
    writer_.put(with_src(form_named("mov32_reg"), 0, 0));
    writer_.show(0);
  }

  // `use` may load into r1, or store it.
  void unless_null(const std::function<void()>& use) {
    writer_.set_constant(1, edge_value(random_));
    const std::size_t skip = writer_.put_jump(with_imm(form_named("jeq64_imm"), 0, 0));
    use();
    writer_.land(skip);
    writer_.forget(only(0));
    writer_.show(1);
  }

  Writer& writer_;
  Random& random_;
  const Gene& gene_;
  const Forms& forms_;
  unsigned frame_size_;
};

}  // namespace

void build_no_op(Writer& writer, const Gene& gene, const Forms& forms) {
  const std::size_t end = writer.code.size() + 1 + (gene.form % 3);
  while (writer.code.size() < end) {
    // Verifiers from before the timer may reject a may_goto that goes nowhere.
    const bool may_go = forms.has(bpf::kMayGoto | bpf::kTimedMayGoto) && writer.random.one_in(2);
    const bpf::Form& form =
        may_go ? form_named("may_goto")
               : forms.pick(Kind::jump, writer.random.below(2) * writer.random.below(2));
    writer.put_jump({.form = &form}, may_go ? end : writer.code.size() + 1);
  }
}

void build_indexed_access(Writer& writer, const Gene& gene, const Forms& forms) {
  constexpr std::int32_t kMostIndex = 56;
  const Register value = writer.need_number(writer.writable(gene.first));
  const Register index = writer.writable(gene.second, only(value));
  Register pointer = writer.writable(gene.span, only(value) | only(index));
  // Only the masking for an unprivileged loader cares for these, and older verifiers reject them.
  const bool may_go_down = !forms.is_privileged() && gene.has(6);
  const bool subtracts = may_go_down && gene.has(1), is_negative = may_go_down && gene.has(2);
  writer.load_unknown(index);
  writer.put("and64_imm", index, kMostIndex);
  if (gene.has(3) && gene.has(4)) writer.set_constant(index, 8 * writer.random.below(8));
  if (is_negative) writer.put("sub64_imm", index, kMostIndex + 8);
  writer.need_pointer(pointer, {Type::data, subtracts != is_negative ? kMostIndex + 8 : 0});
  if (!subtracts && gene.has(5)) {
    writer.put(with_src(form_named("add64_reg"), index, pointer));
    pointer = index;
  } else {
    writer.put(with_src(form_named(subtracts ? "sub64_reg" : "add64_reg"), pointer, index));
  }
  access_through(writer, pointer, value, plain_access(forms, gene), 0, gene);
  writer.forget(only(pointer));
  // A rewrite may change the index for a moment.
  if (pointer != index) writer.show(index);
}

void build_speculation_hazard(Writer& writer, const Gene& gene, const Forms& forms) {
  const Register value = writer.need_number(writer.writable(gene.first));
  const Register other = writer.writable(gene.second, only(value));
  const Register bit = writer.writable(gene.span, only(value) | only(other));
  const auto if_mispredicted = [&](const bpf::Instruction& wrong) {
    // A verifier may fold a branch on a constant away before it thinks of speculation.
    writer.load_unknown(bit);
    writer.put("and64_imm", bit, 1);
    writer.put_jump(with_imm(form_named("jle64_imm"), bit, 1), writer.code.size() + 2);
    writer.code.push_back(wrong);
  };
  if (gene.has(1) || !forms.may_loop()) {
    writer.need_pointer(other, {Type::data});
    if_mispredicted(bpf::copy_of(other, bit));
    return access_through(writer, other, value, plain_access(forms, gene), 8, gene);
  }
  // The barrier comes between this jump and its target, which lies before it.
  writer.load_unknown(other);
  const std::size_t to_test = writer.put_jump({.form = &form_named("ja")});
  writer.put("add64_imm", value, 1);
  const std::size_t to_end = writer.put_jump({.form = &form_named("ja")});
  writer.land(to_test);
  if_mispredicted(bpf::copy_of(other, kFramePointer));
  writer.put_jump(with_imm(form_named("jset64_imm"), other, 1), to_test + 1);
  writer.land(to_end);
  writer.forget(only(bit));
}

void build_context_access(Writer& writer, const Gene& gene, const Forms& forms,
                          bpf::ProgramType type) {
  using Use = bpf::ContextField::Use;
  const auto fields = bpf::context_fields(type);
  const bpf::ContextField& field = fields[writer.random.below(fields.size())];
  if (field.use >= Use::packet_start) {
    if (forms.is_privileged()) build_packet_access(writer, gene, forms, fields);
    return;
  }
  const Register context = *writer.program_context;
  const auto offset = static_cast<std::int16_t>(field.offset);
  if (field.use == Use::write && gene.has(0)) {
    // Verifiers from before this extension reject a store of a constant here.
    const bool is_constant = gene.has(1) && forms.has(bpf::kCpuV4);
    writer.put(is_constant ? bpf::Instruction{&form_named("ctx_stw"), context, 0, offset,
                                              static_cast<std::int32_t>(gene.value)}
                           : bpf::Instruction{&form_named("ctx_stxw"), context,
                                              writer.need_number(gene.second), offset});
  }
  bpf::Instruction load{&forms.pick(Kind::load_context, gene.form), writer.writable(gene.first),
                        context, offset};
  load.off = static_cast<std::int16_t>(
      offset + (load.form->size * writer.random.below(std::max(field.size / load.form->size, 1U))));
  if (field_accessed_by(load, type) == nullptr)
    load = {&form_named(field.size == 8 ? "ctx_ldxdw" : "ctx_ldxw"), load.dst, context, offset};
  writer.put(load);
  if (!writer.random.one_in(8)) writer.show(load.dst);
}

void build_builtin_call(Writer& writer, const Gene& gene, const Forms& forms, bpf::ProgramType type,
                        unsigned frame_size, unsigned room) {
  BuiltinWriter builder(writer, gene, forms, frame_size);
  const unsigned choice = gene.span % 6;
  if (choice == 0 || frame_size < 8) {
    if (gene.has(1) || !forms.may_loop()) return builder.spill_around_call(room);
    builder.call(Builtin::jiffies64);
    return writer.show(0);
  }
  if (choice <= 3 && bpf::traces_function(type) && writer.program_context)
    return builder.ask_about_traced_call();
  if (choice % 2 == 1 && forms.has(bpf::kNumberIterators) &&
      type != bpf::ProgramType::socket_filter)
    return builder.iterate();
  builder.use_table();
}

void build_untrusted_load(Writer& writer, const Gene& gene, const bpf::Form& form) {
  Random& random = writer.random;
  const auto offset = static_cast<std::int16_t>(gene.offset & INT16_MAX);
  if (gene.has(0)) {
    const Range hole = random.pick(bpf::kHoles);
    Word address = hole.start + random.pick(std::array<Word, 3>{
                                    random.below(64), random.below(hole.size - 8), hole.size - 8});
    if (bpf::is_user_address(address) && random.one_in(4)) address |= random.next() << 56;
    writer.set_constant(1, address - offset);
  } else {
    writer.set_constant(
        1, bpf::region_address(kContextRegion) + random.below(kContextSize - 8) - offset);
  }
  writer.put(call_of(Builtin::rdonly_cast));
  writer.forget(bpf::kCallerSaved);
  const Register dst = writer.writable(gene.first);
  writer.put({&form, dst, 0, offset});
  writer.show(dst);
}

void build_long_jump(Writer& writer, const Gene& gene, const Forms& forms) {
  Random& random = writer.random;
  const Register value = writer.writable(gene.first),
                 other = writer.writable(gene.second, only(value));
  writer.load_unknown(value);
  writer.load_unknown(other);
  bpf::Instruction test{&forms.pick(Kind::branch, gene.form), value};
  if (test.form->has_src) test.src = other;
  if (test.form->has_imm) test.imm = static_cast<std::int32_t>(gene.value);
  if (forms.has(Kind::may_goto) && random.one_in(4)) test = {.form = &form_named("may_goto")};
  const auto fill_up_to = [&](std::size_t end) {
    // A guard for this one makes the jump longer.
    if (random.one_in(8)) writer.put(with_src(form_named("div64_reg"), value, other));
    writer.code.resize(end, with_src(form_named("xor64_reg"), value, other));
  };
  const std::size_t distance = INT16_MAX - (random.one_in(2) ? 0 : random.below(8));
  if (random.one_in(3)) {
    const std::size_t jump = writer.put_jump(test);
    fill_up_to(jump + 1 + distance);
    return writer.land(jump);
  }
  const std::size_t start = writer.put_jump({.form = &form_named("ja")});
  writer.put(bpf::copy_of(0, value));
  writer.put({.form = &form_named("exit")});
  writer.forget(only(0) & ~only(value) & ~only(other));
  writer.land(start);
  fill_up_to(start + distance + random.below(2));
  writer.put_jump(test, start + 1);
}

}  // namespace jitcheck::generators
