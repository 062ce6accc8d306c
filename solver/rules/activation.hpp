// A function's life on the symbolic machine: in through a prologue, an unknown body, and out
// through the epilogue or a tail call.
#pragma once

#include "solver/rule.hpp"
#include "solver/rules/stack.hpp"

namespace jitcheck::solver {

struct State {
  RegisterFile registers;
  Stack stack;
};

// A function of some shape, compiled.
struct Outline {
  Shape shape;
  bool calls = false;
  bool tail_calls = false;
  bool is_subprogram = false;
  bool reaches_tail_call = false;  // itself, or through a subprogram
  bool takes_arguments = false;    // as many on the stack as any function can
  std::optional<Arena> arena;
  bool is_exception_boundary = false, is_exception_callback = false;
};

// A function of a real program, in place of any function of some shape.
struct GivenFunction {
  Outline outline;
  Code code;
  const GivenFunction* boundary = nullptr;  // of an exception callback
  bool shares_count = false;                // its callers keep a count of tail calls for it
};

// Where a JIT keeps its count of tail calls, and how it counts.
struct Counter {
  std::optional<unsigned> reg;
  Term address;  // if it is in no register
  unsigned size = 8;
  Word start = 0;
  Word step = 0;
  arm64::RegisterSet carriers = 0;  // the registers that a tail call needs to find it

  [[nodiscard]] Term value_for(Term count) const;
  [[nodiscard]] Term read(State& state) const;
  void write(State& state, Term count) const;
};

class Activation {
 public:
  // Throws a ClaimViolation if the JIT refuses the function. `kept` is for this outline alone: it
  // gets the code if that is the same on every path, which spares the later ones from compiling it.
  Activation(const ProofContext& context, Path& path, const Outline& outline,
             std::optional<Code>* kept = nullptr);

  // `slot` has the tail call or the exit that is to be run.
  Activation(const ProofContext& context, Path& path, const GivenFunction& given, std::size_t slot)
      : conventions_(context.conventions),
        path_(path),
        outline_(given.outline),
        code_(given.code),
        tail_call_slot_(slot),
        exits_{slot} {}

  // Runs the prologue from that many bytes past its entry.
  void enter(State& state, Word offset = 0) const;
  // Forgets all that the function's own instructions, and interrupts, may change.
  void run_body(State& state) const;
  Departure tail_call(State& state, const ProgramArray& array) const;
  // The slots of the exits that have an epilogue of their own, or lead straight into the
  // function's.
  [[nodiscard]] const std::vector<std::size_t>& exits() const { return exits_; }
  Departure leave(State& state, std::size_t exit) const;

  [[nodiscard]] Range private_stack() const { return code_.private_stack; }
  [[nodiscard]] Term after_tail_call() const {
    return code_.address_of(code_.starts[tail_call_slot_ + 1]);
  }
  // The callee-saved registers that the tail call's code reads.
  [[nodiscard]] arm64::RegisterSet tail_call_inputs() const;

 private:
  [[nodiscard]] Range tail_call_words() const { return code_.words_of(tail_call_slot_); }

  const Conventions& conventions_;
  Path& path_;
  Outline outline_;
  Code code_;
  std::size_t tail_call_slot_ = 0;
  std::vector<std::size_t> exits_;
};

}  // namespace jitcheck::solver
