#include "bpf/reference/verifier/mend.hpp"

#include "bpf/case/editing.hpp"
#include "bpf/reference/interpreter.hpp"
#include "bpf/reference/verifier/forecast.hpp"

namespace jitcheck::bpf {
namespace {

constexpr unsigned kMostEdits = 16;
constexpr std::size_t kMostStepsToSearch = 64;
constexpr Word kLikeAnAddress = 0xffff'8000'8765'4328;

// What the register first holds there. An address on the stack has no bits of its own.
Word first_value(const Case& test_case, const TreeFeatures& features, Location at, Register reg) {
  for (const Trace& trace : interpret(test_case, features, {kMaxSteps, kMaxRecordedSteps}).traces) {
    const auto step = std::ranges::find(trace.steps, at, &Step::at);
    if (step != trace.steps.end() && step->registers[reg].is_number())
      return step->registers[reg].bits;
  }
  return kLikeAnAddress;
}

std::optional<Code> remedy_for(const Objection& objection, const Case& test_case,
                               const TreeFeatures& features) {
  Instruction instruction = instruction_at(test_case, objection.at);
  const Register reg = objection.reg;
  switch (objection.remedy) {
    case Objection::Remedy::number: {
      const Word value = first_value(test_case, features, objection.at, reg);
      const bool is_base = instruction.form->accesses_memory() && instruction.base() == reg;
      if (!is_base && reg != kFramePointer) return Code{constant(reg, value), instruction};
      if (!instruction.form->has_src || instruction.src != reg || instruction.kind() == Kind::load)
        return std::nullopt;
      instruction.src = instruction.dst == 5 ? 4 : 5;
      return Code{constant(instruction.src, value), instruction};
    }
    case Objection::Remedy::context: return Code{region_pointer(1, 0), instruction};
    case Objection::Remedy::exit: return Code{instruction, {.form = &form_named("exit")}};
    case Objection::Remedy::alignment:
      instruction.off = static_cast<std::int16_t>(
          instruction.off - (instruction.base() == kFramePointer
                                 ? instruction.off & (instruction.form->size - 1)
                                 : 1));
      return Code{instruction};
    case Objection::Remedy::addition:
      if (instruction.form->has_src) return std::nullopt;
      return Code{with_imm(form_named("add64_imm"), instruction.dst, -instruction.imm)};
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Case> mend(Case test_case, const TreeFeatures& features) {
  for (Program& program : test_case.programs)
    std::ranges::for_each(program.functions, erase_unreachable);
  remove_unreferenced(test_case);
  try {
    for (unsigned edit = 0; edit < kMostEdits; ++edit) {
      const Forecast forecast = forecast_verifier(test_case);
      const auto objection = forecast.rejection ? forecast.rejection : forecast.leak;
      if (!objection) {
        interpret(test_case, features);
        return test_case;
      }
      const auto remedy = remedy_for(*objection, test_case, features);
      if (!remedy) break;
      Function& function =
          test_case.programs[objection->at.program].functions[objection->at.function];
      replace_instruction(function, objection->at.index, *remedy);
    }
  } catch (const InvalidCase&) {
    return std::nullopt;
  }
  return std::nullopt;
}

std::optional<Case> mend_keeping(const Case& test_case, const TreeFeatures& features,
                                 const std::function<bool(const Case&)>& test) {
  if (auto mended = mend(test_case, features); mended && test(*mended)) return mended;
  if (!forecast_verifier(test_case).leak) return std::nullopt;
  const auto steps = interpret(test_case, features, {kMaxSteps, kMaxRecordedSteps}).traces[0].steps;
  for (const Step& step : std::span(steps).first(std::min(steps.size(), kMostStepsToSearch))) {
    for (Register reg = 0; reg <= kFramePointer; ++reg) {
      // Each address of the kernel has its top bit set.
      const Value value = step.registers[reg];
      if (!includes(instruction_at(test_case, step.at).inputs(), reg) ||
          (value.is_number() && as_signed(value.bits) >= 0))
        continue;
      const auto remedy =
          remedy_for({step.at, "", Objection::Remedy::number, reg}, test_case, features);
      if (!remedy) continue;
      Case edited = test_case;
      replace_instruction(edited.programs[step.at.program].functions[step.at.function],
                          step.at.index, *remedy);
      if (auto mended = mend(std::move(edited), features); mended && test(*mended)) return mended;
    }
  }
  return std::nullopt;
}

}  // namespace jitcheck::bpf
