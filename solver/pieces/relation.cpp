#include "solver/pieces/relation.hpp"

#include "solver/rules/shape.hpp"

namespace jitcheck::solver {
namespace {

// What a prologue saves, and where, is for the frame/ rules.
class Scratchpad : public Bus {
 public:
  explicit Scratchpad(Path& path) : path_(path) {}
  Term load(Term /*address*/, arm64::Access access) override {
    return path_.fresh("saved", access.size * 8);
  }
  void store(Term /*address*/, arm64::Access /*access*/, Term /*value*/) override {}

 private:
  Path& path_;
};

Condition is_among(Term number, arm64::RegisterSet set) {
  return Condition::from_bit(field(shift_right(set, number), 0, 1));
}

}  // namespace

FrameRegisters run_prologue(Path& path, const Conventions& conventions, const Code& code,
                            arm64::RegisterSet relied_on) {
  RegisterFile entered(path, "entry_");
  entered.start_with(arm64::kStackPointer, entry_stack_pointer(path));
  // An exception callback builds its frame on the record that it gets as its third argument.
  entered.start_with(2, shift_left(path.variable("record", 60), 4));
  Scratchpad stack(path);
  const Departure end =
      run_code(path, entered, stack, code, code.entry, {code.entry, code.starts[0] - code.entry});
  path.require(equal(end.address, code.address_of(code.starts[0])), Claim::prologue_reaches_body);
  relied_on |= arm64::just(conventions.holder(bpf::kFramePointer));
  FrameRegisters frame;
  for (const RegisterFile::Cell& cell : entered.cells()) {
    const bool is_set = cell.value != cell.initial || cell.number == arm64::kStackPointer;
    if (is_set && path.decide(is_among(cell.number, relied_on)))
      frame.emplace_back(cell.number, cell.value);
  }
  return frame;
}

void Relation::enter(const FrameRegisters& frame) {
  registers.start_with(arm64::kStackPointer, shift_left(path_.variable("sp", 60), 4));
  for (const auto& [number, value] : frame) registers.start_with(number, value);
}

std::size_t Relation::cell_of(Term bpf_register) {
  const RegisterFile::Cell& cell = registers.cell(conventions_.holder(bpf_register));
  return &cell - registers.cells().data();
}

Condition Relation::is_free(Term number, const Leeway& leeway) const {
  return is_among(number, conventions_.scratch | leeway.registers) ||
         (equal(number, conventions_.holder(bpf::kAuxiliary)) && !leeway.keeps_auxiliary);
}

void Relation::require_kept(std::optional<Term> output, const Leeway& leeway) {
  for (const RegisterFile::Cell& cell : registers.cells()) {
    if (cell.value == cell.initial) continue;
    Condition may_change = is_free(cell.number, leeway);
    if (output) may_change = may_change || equal(cell.number, conventions_.holder(*output));
    if (!path_.decide(may_change))
      path_.require(equal(cell.value, cell.initial), Claim::other_registers_preserved);
  }
}

}  // namespace jitcheck::solver
