// Does without the instructions that only prepare a value: it becomes a constant, another register
// or a part of an offset.
#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/reference/interpreter.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {
namespace {

constexpr std::size_t kMostSlotsForValues = 200;

// What the instruction first leaves in its output, if that is a number and no address.
std::optional<Word> first_output(const bpf::Case& test_case, bpf::Location at, bpf::Register reg) {
  try {
    const auto steps =
        interpret(test_case, {}, {bpf::kMaxRecordedSteps, bpf::kMaxRecordedSteps}).traces[0].steps;
    const auto step = std::ranges::find(steps, at, &bpf::Step::at);
    if (steps.end() - step > 1 && step[1].registers[reg].is_number())
      return step[1].registers[reg].bits;
  } catch (const bpf::InvalidCase&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// Later instructions name `to` in place of `from`.
void rename_after(bpf::Function& function, std::uint32_t index, bpf::Register from,
                  bpf::Register to) {
  for (bpf::Instruction& each : std::span(function.code).subspan(index + 1)) {
    if (each.form->has_dst && each.dst == from) each.dst = to;
    if (each.form->has_src && each.src == from) each.src = to;
  }
}

bool drop_by_renaming(Reduction& reduction, const bpf::Instruction& instruction, bpf::Location at) {
  const bpf::Register output = *instruction.output();
  for (bpf::Register other = 0; other <= bpf::kFramePointer; ++other) {
    const bool is_dropped = other != output && reduction.attempt_shorter([&](bpf::Case& test_case) {
      bpf::Function& function = test_case.programs[at.program].functions[at.function];
      if (instruction.kind() == bpf::Kind::load_region && test_case.inputs[0].regions.empty())
        test_case.regions[0].bytes = test_case.regions[instruction.target].bytes;
      rename_after(function, at.index, output, other);
      erase_instructions(function, at.index, 1);
    });
    if (is_dropped) return true;
  }
  return false;
}

bool drop_into_offsets(Reduction& reduction, const bpf::Instruction& instruction,
                       bpf::Location at) {
  const bpf::Op op = instruction.form->op;
  if (instruction.kind() != bpf::Kind::alu || !instruction.form->has_imm ||
      (op != bpf::Op::add && op != bpf::Op::sub))
    return false;
  return reduction.attempt_shorter(at, [&](bpf::Function& function) {
    for (bpf::Instruction& each : std::span(function.code).subspan(at.index + 1)) {
      if (each.form->accesses_memory() && each.base() == instruction.dst)
        each.off = static_cast<std::int16_t>(
            each.off + (op == bpf::Op::add ? instruction.imm : -instruction.imm));
      if (each.output() == instruction.dst) break;
    }
    erase_instructions(function, at.index, 1);
  });
}

// Makes an instruction write r0, so that its result is the program's and the code after it can be
// removed.
bool return_at_once(Reduction& reduction, const bpf::Instruction& instruction, bpf::Location at) {
  const bpf::Register output = *instruction.output();
  return output != 0 && reduction.attempt_shorter(at, [&](bpf::Function& function) {
    replace_instruction(function, at.index, {instruction, {.form = &bpf::form_named("exit")}});
    for (bpf::Instruction& each : function.code) {
      if (each.form->has_dst && (each.dst == 0 || each.dst == output)) each.dst = output - each.dst;
      if (each.form->has_src && (each.src == 0 || each.src == output)) each.src = output - each.src;
    }
  });
}

}  // namespace

void reduce_values(Reduction& reduction) {
  if (reduction.best().slot_count() > kMostSlotsForValues) return;
  reduction.for_each_instruction([&](const bpf::Instruction& instruction, bpf::Location at) {
    const auto output = instruction.output();
    if (!output || return_at_once(reduction, instruction, at) ||
        drop_into_offsets(reduction, instruction, at) ||
        drop_by_renaming(reduction, instruction, at))
      return;
    const bool is_constant = instruction.inputs() == 0 && !instruction.form->calls();
    const auto value = is_constant ? std::nullopt : first_output(reduction.best(), at, *output);
    if (value && !bpf::kRegionArea.holds(*value))
      reduction.attempt([&](bpf::Case& test_case) {
        test_case.programs[at.program].functions[at.function].code[at.index] =
            bpf::constant(*output, *value);
      });
  });
}

}  // namespace jitcheck::triage
