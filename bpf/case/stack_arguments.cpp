#include "bpf/case/stack_arguments.hpp"

namespace jitcheck::bpf {
namespace {

std::int16_t offset_of(unsigned index, int direction) {
  return static_cast<std::int16_t>(direction * 8 * (static_cast<int>(index) + 1));
}

}  // namespace

std::vector<StackArguments> count_stack_arguments(const Case& test_case, const Program& program) {
  std::vector<StackArguments> counts;
  counts.reserve(program.functions.size());
  const auto raise = [](unsigned& count, unsigned least) { count = std::max(count, least); };
  for (const Function& function : program.functions) {
    StackArguments& count = counts.emplace_back(StackArguments{function.min_stack_arguments});
    for (const Instruction& each : function.code) {
      if (each.kind() == Kind::load_argument) raise(count.incoming, each.argument() + 1);
      if (each.kind() == Kind::store_argument) raise(count.stored, each.argument() + 1);
      if (const Prototype* prototype = test_case.prototype_of(each))
        raise(count.passed, prototype->stack_arguments());
    }
  }
  for (std::size_t caller = 0; caller < counts.size(); ++caller) {
    for (const Instruction& each : program.functions[caller].code) {
      if (each.kind() == Kind::local_call)
        raise(counts[caller].passed, counts[each.target].incoming);
    }
  }
  return counts;
}

Instruction load_argument(Register dst, unsigned index) {
  return {&form_named("ldx_arg"), dst, 0, offset_of(index, 1)};
}

Instruction store_argument(unsigned index, Register src) {
  return {&form_named("stx_arg"), 0, src, offset_of(index, -1)};
}

Instruction store_constant_argument(unsigned index, std::int32_t imm) {
  return {&form_named("st_arg"), 0, 0, offset_of(index, -1), imm};
}

void take_r11_for_arguments(Program& program) {
  for (Function& function : program.functions) {
    for (Instruction& each : function.code) {
      if (!each.form->accesses_memory() || each.base() != kParameters) continue;
      const auto form = std::ranges::find_if(all_forms(), [&](const Form& other) {
        return other.moves_argument() && other.opcode == each.form->opcode;
      });
      if (form == all_forms().end()) continue;
      (each.kind() == Kind::load ? each.src : each.dst) = 0;
      each.form = &*form;
    }
  }
}

void renumber_kernel_registers(Program& program) {
  if (program.has([](const Instruction& each) { return each.output() == kAuxiliary; })) return;
  take_r11_for_arguments(program);
  for (Function& function : program.functions) {
    for (Instruction& each : function.code) {
      each.dst = std::min(each.dst, kAuxiliary);
      each.src = std::min(each.src, kAuxiliary);
    }
  }
}

}  // namespace jitcheck::bpf
