#include "bpf/reference/verifier/form_rules.hpp"

#include "bpf/case/editing.hpp"
#include "bpf/case/validity.hpp"

namespace jitcheck::bpf {
namespace {

// By function: the most stack that its callers hold, as the strictest verifier rounds frames.
std::vector<Word> stack_above(const Program& program, const std::vector<unsigned>& depths) {
  std::vector<Word> above(program.functions.size());
  for (unsigned round = 0; round < std::min<std::size_t>(above.size(), kMaxCallFrames); ++round) {
    for (std::size_t caller = 0; caller < above.size(); ++caller) {
      for (const Instruction& call : program.functions[caller].code) {
        if (call.form->names_function())
          above[call.target] = std::max(above[call.target],
                                        above[caller] + round_up(std::max(depths[caller], 1U), 32));
      }
    }
  }
  return above;
}

bool returns_zero_or_one(const Function& function) {
  for (std::size_t index = 0; index < function.code.size(); ++index) {
    if (function.code[index].kind() != Kind::exit) continue;
    const Instruction& last = function.code[index == 0 ? 0 : index - 1];
    const bool bounds = last.kind() == Kind::alu && last.form->has_imm &&
                        (last.form->op == Op::mov || last.form->op == Op::bit_and);
    const bool is_bounded = bounds && last.dst == 0 && as_word(last.imm) <= 1;
    if (last.kind() != Kind::jump && !is_bounded) return false;
  }
  return true;
}

}  // namespace

std::optional<Objection> objection_to_form(const Case& test_case, const StackDepths& depths) {
  constexpr Word kMostAboveTailCall = 255;

  for (Location at; at.program < test_case.programs.size(); ++at.program) {
    const Program& program = test_case.programs[at.program];
    const auto above = stack_above(program, depths[at.program]);
    for (at.function = 0; at.function < program.functions.size(); ++at.function) {
      const Function& function = program.functions[at.function];
      const std::vector<bool> reached = reachable(function);
      for (at.index = 0; at.index < function.code.size(); ++at.index) {
        if (!reached[at.index] ||
            (at.function != 0 && above[at.function] == 0 && !function.is_exception_callback))
          return Objection{at, "the instruction is unreachable"};
        const Instruction& each = function.code[at.index];
        if (each.kind() == Kind::load_function &&
            !returns_zero_or_one(program.functions[each.target]))
          return Objection{at, "the callback may return more than 1"};
        if (each.kind() == Kind::throw_call && at.index + 1 == function.code.size())
          return Objection{at, "the function does not end in an exit", Objection::Remedy::exit};
        if (each.kind() == Kind::tail_call && above[at.function] > kMostAboveTailCall)
          return Objection{at, "the callers of a tail call hold 256 bytes of stack or more"};
      }
    }
  }
  return std::nullopt;
}

std::optional<Objection> kernel_made_part(const Case& test_case) {
  std::optional<Objection> found;
  for_each_instruction(test_case, [&](const Instruction& each, Location at) {
    const Program& program = test_case.programs[at.program];
    const char* part = nullptr;
    // A case with a type of program can get the pointer for one from bpf_rdonly_cast.
    if (each.form->space == Space::probed && test_case.machine.program_type == ProgramType::none)
      part = "a probed load";
    if (each.kind() == Kind::barrier) part = "a speculation barrier";
    if (each.form->op == Op::to_this_cpu) part = "a per-CPU address";
    if (each.dst == kAuxiliary || each.src == kAuxiliary) part = "r11";
    if (program.functions[at.function].private_stack) part = "a private stack";
    if (program.classic) part = "a converted classic program";
    if (part != nullptr && !found)
      found = {at, std::format("only the kernel itself makes {}", part)};
  });
  return found;
}

}  // namespace jitcheck::bpf
