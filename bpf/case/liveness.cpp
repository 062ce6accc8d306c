#include "bpf/case/liveness.hpp"

#include <bit>
#include <utility>

#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"

namespace jitcheck::bpf {

Liveness::Liveness(const Case& test_case, const Program& program) {
  for (const Function& function : program.functions) before_.emplace_back(function.code.size());
  after_ = before_;
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t number = program.functions.size(); number-- > 0;) {
      const Function& function = program.functions[number];
      for (std::uint32_t index = function.code.size(); index-- > 0;) {
        const Instruction& instruction = function.code[index];
        Registers live = 0;
        for (const std::uint32_t next : successors(function, index)) live |= before_[number][next];
        after_[number][index] = live;
        if (instruction.form->calls()) live &= ~kCallerSaved;
        if (const auto output = instruction.output()) live &= ~only(*output);
        live |= read_by(instruction, test_case);
        changed |= std::exchange(before_[number][index], live) != live;
      }
    }
  }
}

Registers Liveness::read_by(const Instruction& instruction, const Case& test_case) const {
  switch (instruction.kind()) {
    case Kind::tail_call: return instruction.inputs() | only(1);
    case Kind::local_call: return before_[instruction.target][0] & kArguments;
    case Kind::helper_call:
      if (instruction.imm == kLoopId) return kArguments & ~only(5);
      if (helper_with_id(test_case, instruction.imm).acts()) return kArguments;
      return helper_with_id(test_case, instruction.imm).returns == Helper::Returns::argument
                 ? only(1)
                 : 0;
    default: return instruction.inputs();
  }
}

Registers named_in(const Function& function) {
  Registers named = 0;
  for (const Instruction& each : function.code)
    named |= (each.form->has_dst ? only(each.dst) : 0) | (each.form->has_src ? only(each.src) : 0);
  return named;
}

std::optional<Register> last_of(Registers set) {
  return set == 0 ? std::nullopt : std::optional<Register>(std::bit_width(set) - 1);
}

}  // namespace jitcheck::bpf
