#include "bpf/loader/to_kernel.hpp"

#include "bpf/case/editing.hpp"
#include "bpf/case/liveness.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/reference/verifier/forecast.hpp"
#include "bpf/reference/verifier/form_rules.hpp"

namespace jitcheck::loader {
namespace {

// Where a function keeps the context: in a register that it does not use, or else below its frame.
struct ContextKeeper {
  ContextKeeper(const bpf::Function& function, unsigned depth)
      : reg(bpf::last_of(bpf::kCalleeSaved & ~named_in(function))),
        slot(static_cast<std::int16_t>(-8 - as_signed(round_up(depth, 8)))) {}

  [[nodiscard]] bpf::Instruction save(bpf::Register from) const {
    return reg ? bpf::copy_of(*reg, from)
               : bpf::Instruction{&bpf::form_named("stxdw"), bpf::kFramePointer, from, slot};
  }
  [[nodiscard]] bpf::Instruction fetch(bpf::Register to) const {
    return reg ? bpf::copy_of(to, *reg)
               : bpf::Instruction{&bpf::form_named("ldxdw"), to, bpf::kFramePointer, slot};
  }

  std::optional<bpf::Register> reg;
  std::int16_t slot;
};

void replace_context(bpf::Program& program, const bpf::Liveness& liveness,
                     const std::vector<unsigned>& depths) {
  const std::vector<bool> tail_calls = program.reaching(bpf::Kind::tail_call);
  const auto passed_in = [&](std::uint32_t function) {
    const auto free = bpf::last_of(bpf::kArguments & ~liveness.before(function, 0));
    if (function != 0 && !free)
      throw bpf::Inexpressible(
          "a subprogram that tail-calls has no argument to spare for the context");
    return function == 0 ? bpf::Register{1} : *free;
  };
  for (std::uint32_t number = 0; number < program.functions.size(); ++number) {
    bpf::Function& function = program.functions[number];
    const ContextKeeper keeper(function, depths[number]);
    bpf::Code prefix;
    if (tail_calls[number]) prefix.push_back(keeper.save(passed_in(number)));
    if (number == 0 && bpf::includes(liveness.before(0, 0), 1))
      prefix.push_back(bpf::region_pointer(1, 0));
    rewrite(function, prefix, [&](std::uint32_t index, bpf::Code& code) {
      const bpf::Instruction& each = function.code[index];
      if (each.kind() == bpf::Kind::tail_call) code.push_back(keeper.fetch(1));
      if (each.kind() == bpf::Kind::local_call && tail_calls[each.target])
        code.push_back(keeper.fetch(passed_in(each.target)));
      code.push_back(each);
    });
  }
}

// A 32-bit copy makes a number of the pointer again, on which arithmetic has all 64 bits.
void put_with_casts(const bpf::Instruction& each, bpf::Code& code) {
  const bool in_arena = each.form->space == bpf::Space::arena;
  const bpf::Register pointer = in_arena ? each.base() : each.dst;
  if (in_arena) code.push_back(with_src(bpf::form_named("cast_kernel"), pointer, pointer));
  code.push_back(each);
  if (in_arena ? each.output() != pointer : each.form->op == bpf::Op::to_kernel)
    code.push_back(with_src(bpf::form_named("mov32_reg"), pointer, pointer));
}

}  // namespace

bpf::Case with_real_context(bpf::Case test_case) {
  if (test_case.machine.program_type != bpf::ProgramType::none) return test_case;
  const bool uses_size =
      bpf::includes(bpf::Liveness(test_case, test_case.programs[0]).before(0, 0), 2);
  const bpf::Forecast forecast = forecast_verifier(test_case);
  for (std::size_t index = 0; index < test_case.programs.size() && !forecast.only_passes_context;
       ++index)
    replace_context(test_case.programs[index], bpf::Liveness(test_case, test_case.programs[index]),
                    forecast.stack_depths[index]);
  if (uses_size)
    prepend(test_case.programs[0].functions[0],
            {bpf::constant(2, test_case.regions[0].bytes.size())});
  return test_case;
}

bpf::Case to_kernel(bpf::Case test_case) {
  if (test_case.attachments) throw bpf::Inexpressible("it has attachments");
  if (const auto part = kernel_made_part(test_case))
    throw bpf::Inexpressible("{} ({})", part->reason, describe(test_case, part->at));
  test_case = with_real_context(std::move(test_case));
  for_each_function(test_case, [&](bpf::Function& function, bpf::Location) {
    bpf::Code prefix;
    if (function.min_stack_depth != 0) {
      prefix.insert(prefix.end(),
                    {bpf::copy_of(0, bpf::kFramePointer),
                     {&bpf::form_named("stb"), 0, 0,
                      static_cast<std::int16_t>(-as_signed(function.min_stack_depth))}});
    }
    rewrite(function, prefix, [&](std::uint32_t index, bpf::Code& code) {
      put_with_casts(function.code[index], code);
    });
  });
  return test_case;
}

}  // namespace jitcheck::loader
