#include "triage/blame/slice.hpp"

namespace jitcheck::oracle {

using arm64::just;

void Slicer::add(Slice& slice, std::size_t first, std::size_t end,
                 arm64::RegisterSet needed) const {
  // Nearly every step of a prologue moves SP, so following it would blame them all.
  constexpr arm64::RegisterSet kFollowed = ~just(arm64::kStackPointer);
  for (std::size_t step = end; step-- > first;) {
    if ((effects(step).writes & needed & kFollowed) == 0) continue;
    slice.within.insert(step);
    needed = (needed & ~effects(step).writes) | effects(step).reads;
  }
  for (unsigned reg = 0; reg < arm64::kStackPointer; ++reg) {
    if ((needed & ~bpf_registers_ & just(reg)) != 0) follow_own_register(slice.earlier, reg, first);
  }
}

void Slicer::follow_own_register(StepSet& found, unsigned reg, std::size_t end) const {
  for (std::size_t step = end; step-- > 0;) {
    const arm64::Effects& done = effects(step);
    if ((done.writes & just(reg)) == 0 || step + 1 >= steps_.size()) continue;
    const Word value = steps_[step + 1].registers[reg];
    const bool updates = (done.reads & just(reg)) != 0;
    if (updates || (done.loads && value == steps_[step].registers[reg])) continue;
    found.insert(step);
    if (!done.loads) return;
    while (step > 0 && steps_[step].registers[reg] != value) --step;  // to where it was saved
  }
}

}  // namespace jitcheck::oracle
