#include "solver/pieces/statement.hpp"

namespace jitcheck::solver {
namespace {

Condition is_valid_register(Term number, const bpf::Form& form, bool is_written) {
  // The verifier's own sequences use r11, but never in an atomic.
  const Word last = form.kind == bpf::Kind::atomic ? bpf::kFramePointer : bpf::kAuxiliary;
  return between(0, number, last) && (!equal(number, bpf::kFramePointer) || !is_written);
}

}  // namespace

Condition Statement::is_valid() const {
  Condition holds =
      is_valid_register(dst, *form, bpf::Instruction{.form = form, .dst = 1}.output() == 1) &&
      is_valid_register(src, *form, form->fetches && form->op != bpf::Op::cmpxchg);
  if (form->has_imm && form->shifts()) holds = holds && less_unsigned(imm, form->bits);
  if (form->has_imm && form->divides()) holds = holds && !equal(imm, 0);
  return is_zero_extension ? holds && equal(dst, src) : holds;
}

std::vector<Slot> Statement::slots(const bpf::Numbering& numbering) const {
  const auto number_of = [&](Term reg) {
    return numbering.auxiliary == bpf::kAuxiliary
               ? reg
               : select(equal(reg, bpf::kAuxiliary), numbering.auxiliary, reg);
  };
  Slot made = slot_for(numbering.slot_for(*form));
  if (form->has_dst) made.dst = number_of(dst);
  if (form->has_src) made.src = number_of(src);
  if (form->has_off() || form->jumps()) (form->name == "ja32" ? made.imm : made.off) = off;
  if (form->has_imm) made.imm = imm;
  if (is_zero_extension) made.imm = 1;
  if (!form->is_wide()) return {made};
  return {made, {.imm = shift_right(imm, 32)}};
}

bpf::Instruction Statement::in(const Model& model) const {
  return {form, static_cast<bpf::Register>(model(dst)), static_cast<bpf::Register>(model(src)),
          static_cast<std::int16_t>(form->has_off() ? model(off) : 0), as_signed(model(imm))};
}

Statement any_statement(Path& path, const bpf::Form& form) {
  Statement any{&form};
  if (form.has_dst) any.dst = path.variable("dst", 4);
  if (form.has_src) any.src = path.variable("src", 4);
  if (form.accesses_memory()) any.off = sign_extend(path.variable("off", 16), 16);
  if (form.has_imm)
    any.imm = form.is_wide() ? path.variable("imm", 64) : sign_extend(path.variable("imm", 32), 32);
  if (form.has_imm && form.shifts()) any.imm = path.variable("imm", form.bits == 64 ? 6 : 5);
  // One by one, so that a query about one operand need not have the others.
  for (const Statement& part :
       {Statement{&form, any.dst, 0, 0, 1}, Statement{&form, 0, any.src, 0, 1},
        Statement{&form, 0, 0, 0, any.imm}})
    path.assume(part.is_valid());
  return any;
}

Statement statement_for(const bpf::Instruction& instruction, std::size_t slot) {
  return {instruction.form,         instruction.dst,          instruction.src,
          as_word(instruction.off), as_word(instruction.imm), slot};
}

}  // namespace jitcheck::solver
