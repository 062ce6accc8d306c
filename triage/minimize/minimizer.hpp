// Shrinks a failing case while it keeps failing in the same way.
#pragma once

#include <functional>

#include "bpf/case/case.hpp"
#include "bpf/case/tree_features.hpp"

namespace jitcheck::triage {

// Whether a candidate still fails in the same way. It may throw bpf::InvalidCase for "no".
using StillFails = std::function<bool(const bpf::Case&)>;

using ShouldStop = std::function<bool()>;

// The smallest case so far, to which reducers offer changes.
class Reduction {
 public:
  Reduction(bpf::Case test_case, const StillFails& still_fails, const ShouldStop& should_stop)
      : best_(std::move(test_case)), still_fails_(still_fails), should_stop_(should_stop) {}

  [[nodiscard]] const bpf::Case& best() const { return best_; }
  [[nodiscard]] std::size_t successes() const { return successes_; }
  [[nodiscard]] bool is_exhausted() const { return should_stop_ && should_stop_(); }

  // Keeps the change if the case still fails. Indexes stay as they are.
  bool attempt(const std::function<void(bpf::Case&)>& change);

  // The same for one function, and only if the case gets shorter once all that it no longer reaches
  // is gone.
  bool attempt_shorter(bpf::Location at, const std::function<void(bpf::Function&)>& change);
  bool attempt_shorter(const std::function<void(bpf::Case&)>& change);

  // For each that the best case has when its turn comes.
  void for_each_instruction(
      const std::function<void(const bpf::Instruction&, bpf::Location)>& reduce);

 private:
  bpf::Case best_;
  const StillFails& still_fails_;
  const ShouldStop& should_stop_;
  std::size_t successes_ = 0;
};

// Each has a file in reducers/.
void reduce_attachments(Reduction& reduction);
void reduce_inputs(Reduction& reduction);
void reduce_machine(Reduction& reduction);  // with the inputs
void reduce_programs(Reduction& reduction);
void reduce_calls(Reduction& reduction);
void reduce_kfuncs(Reduction& reduction);
void reduce_blocks(Reduction& reduction);
void reduce_instructions(Reduction& reduction);
void reduce_values(Reduction& reduction);
void reduce_operands(Reduction& reduction);

// Runs the reducers to a fixed point, or until they should stop.
bpf::Case minimize(bpf::Case test_case, const StillFails& still_fails,
                   const ShouldStop& should_stop = {});

// The case with what it has written to its regions before that step already there, so that the code
// that wrote it can go. Nothing if that changes nothing or is not valid.
std::optional<bpf::Case> with_memory_at(const bpf::Case& test_case,
                                        const bpf::TreeFeatures& features, std::uint32_t step);

}  // namespace jitcheck::triage
