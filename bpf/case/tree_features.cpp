#include "bpf/case/tree_features.hpp"

#include "bpf/case/printer.hpp"

namespace jitcheck::bpf {
namespace {

const char* objection(const TreeFeatures& features, const Case& test_case, Location at) {
  const Instruction& instruction = instruction_at(test_case, at);
  const Form& form = *instruction.form;
  if (form.kind == Kind::register_call) return "callx is not valid in Linux";
  if (form.shifts() && form.has_imm && as_word(instruction.imm) >= form.bits) {
    return "a shift by an immediate outside the operand's width is not valid in Linux";
  }
  if (form.divides() && form.has_imm && instruction.imm == 0) {
    return "an immediate divisor of zero is not valid in Linux";
  }
  if (form.needs_verifier())
    return features.has(form.needs) ? nullptr : "this tree lacks the instruction";
  if (!features.has(form)) return "this tree's verifier does not allow the instruction";
  if (!features.has(form, test_case.machine.lse))
    return "this tree allows the instruction only on a CPU with LSE";
  const Function& function = test_case.programs[at.program].functions[at.function];
  const Prototype* prototype = test_case.prototype_of(instruction);
  if (std::max({function.min_stack_arguments,
                form.moves_argument() ? instruction.argument() + 1 : 0,
                prototype != nullptr ? prototype->stack_arguments() : 0}) >
      features.most_stack_arguments())
    return "this tree allows no function that many arguments";
  if (prototype != nullptr && prototype->uses_arena() && !features.has(kArenaArguments | kArenas))
    return "this tree has no arena arguments";
  if (function.private_stack && !features.has(kPrivateStacks))
    return "this tree has no private stacks";
  if (form.kind == Kind::tail_call && at.function != 0 && !features.has(kSubprogramTailCalls)) {
    return "this tree's verifier does not allow a tail call in a subprogram";
  }
  return nullptr;
}

}  // namespace

bool TreeFeatures::has(const Form& form, bool lse) const {
  // Other forms are not in the verifier's table of opcodes, as it makes them itself.
  const bool is_written_by_users =
      (form.needs & (kProbedLoads | kArenas | kSpeculationBarrier)) == 0;
  return form.kind != Kind::register_call && !form.needs_verifier() && has(form.needs) &&
         (opcodes[form.opcode] || !is_written_by_users) &&
         (form.space != Space::arena || !refused[lse ? 1 : 0].contains(&form));
}

std::vector<const Form*> TreeFeatures::lowered_forms() const {
  std::vector<const Form*> forms;
  for (const Form& form : all_forms()) {
    const bool is_replaced = (form.is_wide() && form.kind != Kind::load_imm64) ||
                             form.kind == Kind::may_goto || form.kind == Kind::throw_call ||
                             form.op == Op::to_kernel;
    if (has(form) && !is_replaced) forms.push_back(&form);
  }
  return forms;
}

bool TreeFeatures::can_attach(const Attachments& attachments) const {
  const bool is_subprogram = attachments.target == Attachments::Target::subprogram;
  return has(kPatchableEntry) && (has(kSessions) || !attachments.has(Link::Kind::fsession)) &&
         (has(kArenaArguments) || !attachments.signature.uses_arena()) &&
         (!is_subprogram || attachments.signature.arguments.size() <= argument_limit) &&
         (!is_subprogram || !attachments.has_tail_calls || has(kSubprogramTailCalls));
}

std::optional<std::string> TreeFeatures::reason_to_skip(const Case& test_case) const {
  if (test_case.attachments && !can_attach(*test_case.attachments))
    return "this tree lacks that kind of target or link";
  std::optional<std::string> reason;
  for_each_instruction(test_case, [&](const Instruction&, Location at) {
    const char* why = reason ? nullptr : objection(*this, test_case, at);
    if (why != nullptr) reason = std::format("{} ({})", why, print_instruction(test_case, at));
  });
  return reason;
}

std::optional<std::string> TreeFeatures::reason_to_skip(const CallLoad& load) const {
  if (load.frames <= frame_limit && load.bytes <= stack_limit) return std::nullopt;
  return std::format(
      "its calls pile up {} frames and {} bytes of stack; this tree allows {} and {}", load.frames,
      load.bytes, frame_limit, stack_limit);
}

}  // namespace jitcheck::bpf
