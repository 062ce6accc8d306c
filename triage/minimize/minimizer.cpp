#include "triage/minimize/minimizer.hpp"

#include "bpf/case/editing.hpp"

namespace jitcheck::triage {

bool Reduction::attempt(const std::function<void(bpf::Case&)>& change) {
  if (is_exhausted()) return false;
  bpf::Case candidate = best_;
  change(candidate);
  if (candidate == best_) return false;

  try {
    if (!still_fails_(candidate)) return false;
  } catch (const bpf::InvalidCase&) {
    return false;
  }
  best_ = std::move(candidate);
  ++successes_;
  return true;
}

bool Reduction::attempt_shorter(const std::function<void(bpf::Case&)>& change) {
  return attempt([&](bpf::Case& test_case) {
    change(test_case);
    remove_unreferenced(test_case);
    if (test_case.slot_count() >= best_.slot_count()) test_case = best_;
  });
}

bool Reduction::attempt_shorter(bpf::Location at,
                                const std::function<void(bpf::Function&)>& change) {
  return attempt_shorter([&](bpf::Case& test_case) {
    bpf::Function& function = test_case.programs[at.program].functions[at.function];
    change(function);
    erase_unreachable(function);
  });
}

void Reduction::for_each_instruction(
    const std::function<void(const bpf::Instruction&, bpf::Location)>& reduce) {
  for (bpf::Location at; at.program < best_.programs.size(); ++at.program) {
    const auto has_function = [&] {
      return at.program < best_.programs.size() &&
             at.function < best_.programs[at.program].functions.size();
    };
    for (at.function = 0; has_function(); ++at.function) {
      for (at.index = 0; has_function() &&
                         at.index < best_.programs[at.program].functions[at.function].code.size() &&
                         !is_exhausted();
           ++at.index) {
        const bpf::Instruction instruction = instruction_at(best_, at);
        reduce(instruction, at);
      }
    }
  }
}

bpf::Case minimize(bpf::Case test_case, const StillFails& still_fails,
                   const ShouldStop& should_stop) {
  Reduction reduction(std::move(test_case), still_fails, should_stop);
  std::size_t successes = 0;
  do {
    successes = reduction.successes();
    if (reduction.best().attachments) {
      reduce_attachments(reduction);
      continue;
    }
    for (const auto reduce : {reduce_inputs, reduce_programs, reduce_blocks, reduce_instructions,
                              reduce_calls, reduce_kfuncs, reduce_values, reduce_operands}) {
      reduce(reduction);
    }
  } while (reduction.successes() != successes);
  return reduction.best();
}

}  // namespace jitcheck::triage
