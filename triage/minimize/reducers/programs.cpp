// Fewer programs, subprograms and array slots.
#include <utility>

#include "bpf/case/editing.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {
namespace {

void swap_with_zero(std::uint32_t& index, std::uint32_t other) {
  if (index == 0 || index == other) index = other - index;
}

void start_in_function(bpf::Program& program, std::uint32_t function) {
  std::swap(program.functions[0], program.functions[function]);
  for (bpf::Function& each : program.functions) {
    for (bpf::Instruction& call : each.code) {
      if (call.form->names_function()) swap_with_zero(call.target, function);
    }
  }
}

void reduce_slots(Reduction& reduction, std::size_t array) {
  const auto programs = reduction.best().arrays[array].programs;
  for (const auto& entry : programs) {
    reduction.attempt(
        [&](bpf::Case& test_case) { test_case.arrays[array].programs.erase(entry.first); });
    for (std::uint32_t other = 0; other < reduction.best().programs.size(); ++other) {
      // A chain of tail calls then skips one of its programs.
      reduction.attempt_shorter([&](bpf::Case& test_case) {
        if (array < test_case.arrays.size() &&
            test_case.arrays[array].programs.contains(entry.first))
          test_case.arrays[array].programs[entry.first] = other;
      });
    }
    if (array >= reduction.best().arrays.size()) return;
  }
  reduction.attempt([&](bpf::Case& test_case) {
    bpf::ProgramArray& shortened = test_case.arrays[array];
    shortened.size = shortened.programs.empty() ? 1 : shortened.programs.rbegin()->first + 1;
  });
}

}  // namespace

void reduce_programs(Reduction& reduction) {
  for (std::size_t array = 0; array < reduction.best().arrays.size(); ++array)
    reduce_slots(reduction, array);
  reduction.attempt(bpf::remove_unreferenced);
  const auto& programs = reduction.best().programs;
  for (std::uint32_t program = 1; program < programs.size(); ++program) {
    reduction.attempt_shorter([&](bpf::Case& test_case) { start_in_program(test_case, program); });
  }
  for (std::size_t program = 0; program < programs.size(); ++program) {
    for (std::uint32_t function = 1;
         program < programs.size() && function < programs[program].functions.size(); ++function) {
      reduction.attempt_shorter(
          [&](bpf::Case& test_case) { start_in_function(test_case.programs[program], function); });
    }
  }
}

}  // namespace jitcheck::triage
