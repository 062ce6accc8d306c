// Decides a branch one way, or leaves a function early, and drops the blocks that are then out of
// reach.
#include "bpf/case/editing.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {

void reduce_blocks(Reduction& reduction) {
  const bpf::Instruction exit{.form = &bpf::form_named("exit")};
  reduction.for_each_instruction([&](const bpf::Instruction& instruction, bpf::Location at) {
    if (at.index == 0 && reduction.attempt_shorter(at, [](bpf::Function&) {})) return;
    if (!instruction.ends_segment() || instruction.kind() == bpf::Kind::exit) return;
    std::vector<bpf::Code> replacements{
        {bpf::constant(0, 0), exit}, {instruction, bpf::constant(0, 0), exit}, {exit}};
    if (instruction.form->names_instruction())
      replacements.insert(
          replacements.end(),
          {bpf::Code{}, {{.form = &bpf::form_named("ja"), .target = instruction.target}}});
    for (const bpf::Code& code : replacements) {
      if (reduction.attempt_shorter(
              at, [&](bpf::Function& function) { replace_instruction(function, at.index, code); }))
        return;
    }
  });
}

}  // namespace jitcheck::triage
