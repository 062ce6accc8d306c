// Drops a subprogram with the last mention of it, or puts its body in place of its call, and a
// plain call in place of a callback.
#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {
namespace {

void inline_call(bpf::Program& program, bpf::Location at) {
  bpf::Code& code = program.functions[at.function].code;
  bpf::Code body = program.functions[code[at.index].target].code;
  if (body.back().kind() == bpf::Kind::exit) body.pop_back();
  const auto size = static_cast<std::uint32_t>(body.size());
  for (bpf::Instruction& each : code) {
    if (each.form->names_instruction() && each.target > at.index) each.target += size - 1;
  }
  for (bpf::Instruction& each : body) {
    if (each.kind() == bpf::Kind::exit) each = {.form = &bpf::form_named("ja"), .target = size};
    if (each.form->names_instruction()) each.target += at.index;
  }
  code.insert(code.erase(code.begin() + at.index), body.begin(), body.end());
}

// The verifier rejects a function that nothing mentions, so the two must go in one step.
bool drop_mention(Reduction& reduction, const bpf::Instruction& instruction, bpf::Location at) {
  for (const bpf::Code& code :
       {bpf::Code{}, bpf::Code{bpf::constant(instruction.output().value_or(0), 0)}}) {
    if (reduction.attempt_shorter(
            at, [&](bpf::Function& function) { replace_instruction(function, at.index, code); }))
      return true;
  }
  return false;
}

}  // namespace

void reduce_calls(Reduction& reduction) {
  reduction.for_each_instruction([&](const bpf::Instruction& instruction, bpf::Location at) {
    if (!instruction.form->names_function() || drop_mention(reduction, instruction, at)) return;
    if (instruction.kind() == bpf::Kind::local_call) {
      reduction.attempt_shorter(
          [&](bpf::Case& test_case) { inline_call(test_case.programs[at.program], at); });
    } else {
      reduction.attempt_shorter(at, [&](bpf::Function& function) {
        function.code[at.index] = {.form = &bpf::form_named("call_local"),
                                   .target = instruction.target};
        for (std::uint32_t index = function.code.size(); index-- > at.index;) {
          if (function.code[index].kind() == bpf::Kind::helper_call &&
              function.code[index].imm == bpf::kLoopId)
            erase_instructions(function, index, 1);
        }
      });
    }
  });
}

}  // namespace jitcheck::triage
