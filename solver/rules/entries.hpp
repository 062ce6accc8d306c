// The states in which a function can be entered. Each is built from the code of a small model
// program, with all forgotten that another caller could leave otherwise. The frame/ rules prove
// that every function leaves no other states, which makes an induction over calls and tail calls.
#pragma once

#include "solver/rules/activation.hpp"

namespace jitcheck::solver {

enum class Entry : std::uint8_t {
  program,
  subprogram,
  exception_callback,
  tail_callee,
  subprogram_tail_callee
};

constexpr bool is_below_subprogram(Entry entry) {
  return entry == Entry::subprogram || entry == Entry::subprogram_tail_callee;
}
constexpr bool is_by_tail_call(Entry entry) { return entry >= Entry::tail_callee; }

// What any tail call leaves, after the same call.
struct Handover {
  State state;
  Word entry_offset = 0;
  arm64::RegisterSet loose = 0;  // these depend on the caller
};

class Entries {
 public:
  Entries(const ProofContext& context, Path& path) : context_(context), path_(path) {}

  // A call by the kernel, or by a function at any depth after `count` tail calls.
  State call(bool from_function, Term count);
  Handover handover(const State& at_call, bool from_subprogram);

  const Counter& counter();
  // The value that a carrier of the count has in every function.
  Term carried(unsigned reg) { return body_state().registers.get(reg); }

 private:
  struct Left {
    State state;
    Word entry_offset;
  };

  State& body_state();
  Activation compile_model(bool is_full, bool is_subprogram);
  Left leave_by_tail_call(State state, const Activation& model);

  const ProofContext& context_;
  Path& path_;
  std::optional<State> body_state_;  // of the model program, entered by the kernel
  std::optional<Counter> counter_;
  arm64::RegisterSet carriers_ = 0;
};

}  // namespace jitcheck::solver
