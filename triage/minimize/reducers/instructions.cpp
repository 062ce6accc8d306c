// Removes runs of instructions, from whole functions down to single ones.
#include "bpf/case/editing.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {
namespace {

void reduce_function(Reduction& reduction, std::size_t program, std::size_t function) {
  const auto size = [&] {
    return reduction.best().programs[program].functions[function].code.size();
  };
  const auto change = [&](const auto& edit) {
    return reduction.attempt(
        [&](bpf::Case& test_case) { edit(test_case.programs[program].functions[function]); });
  };
  change([](bpf::Function& edited) { edited.min_stack_depth = 0; });
  change([](bpf::Function& edited) { edited.min_stack_arguments = 0; });
  change([](bpf::Function& edited) { edited.private_stack = false; });
  if (size() > 2) {
    change([](bpf::Function& edited) {
      edited.code = {with_imm(bpf::form_named("mov64_imm"), 0, 0),
                     {.form = &bpf::form_named("exit")}};
    });
  }
  // Backwards, as an instruction can go only after those that use its result.
  for (std::size_t run = size() - 1; run != 0; run = run > 4 ? run / 2 : run - 1) {
    for (std::size_t end = size(); end >= run && !reduction.is_exhausted();) {
      const bool removed =
          change([&](bpf::Function& edited) { erase_instructions(edited, end - run, run); });
      end -= removed || run > 4 ? run : 1;
    }
  }
}

}  // namespace

void reduce_instructions(Reduction& reduction) {
  const auto& programs = reduction.best().programs;
  for (std::size_t program = 0; program < programs.size(); ++program) {
    for (std::size_t function = 0; function < programs[program].functions.size(); ++function) {
      reduce_function(reduction, program, function);
    }
  }
}

}  // namespace jitcheck::triage
