#include "generators/vary.hpp"

#include "generators/build.hpp"
#include "generators/edges.hpp"
#include "generators/generate.hpp"

namespace jitcheck::generators {
namespace {

void change_form(bpf::Instruction& instruction, Random& random) {
  const bpf::Form& form = *instruction.form;
  auto others = forms_of(form.kind);
  std::erase_if(others, [&](const bpf::Form* each) {
    return each->has_src != form.has_src || each->has_imm != form.has_imm ||
           each->space != form.space || each->size > form.size;
  });
  instruction.form = random.pick(others);
}

// Calls keep r6 to r9 alike, so the program does the same.
void exchange_registers(bpf::Function& function, Random& random) {
  const std::size_t one = random.between(6, 9), other = random.between(6, 9);
  for (bpf::Instruction& each : function.code) {
    for (bpf::Register* reg : {&each.dst, &each.src}) {
      if (*reg == one || *reg == other) *reg = one + other - *reg;
    }
  }
}

void edit_function(bpf::Function& function, Random& random) {
  bpf::Instruction& instruction = function.code[random.below(function.code.size())];
  const bool computes = instruction.kind() == bpf::Kind::alu ||
                        instruction.kind() == bpf::Kind::branch ||
                        instruction.form->accesses_memory();
  if (!computes || random.one_in(4)) return exchange_registers(function, random);
  if (random.one_in(8)) {
    function.min_stack_depth = random.below(bpf::kMaxStackDepth / 2);
  } else if (instruction.form->has_imm && random.one_in(2)) {
    const Word value = edge_value(random);
    instruction.imm = as_signed(instruction.form->shifts() ? value % instruction.form->bits
                                                           : sign_extend(value, 32));
  } else {
    change_form(instruction, random);
  }
}

}  // namespace

bpf::Case vary(bpf::Case test_case, Random& random, const InstructionSet& instructions) {
  test_case.inputs = {random.pick(test_case.inputs)};
  test_case.inputs[0].expected_result.reset();
  test_case.note = test_case.fixed_by = test_case.refutes = test_case.fails = "";
  const bpf::Machine given = test_case.machine;
  test_case.machine =
      build_machine({random.next(), random_settings(random)}, instructions.machines, random);
  test_case.machine.program_type = given.program_type;
  if (test_case.needs_verifier()) test_case.machine.options = given.options;
  for (std::size_t left = random.below(4); left != 0; --left) {
    auto& functions = test_case.programs[random.below(test_case.programs.size())].functions;
    edit_function(functions[random.below(functions.size())], random);
  }
  return test_case;
}

}  // namespace jitcheck::generators
