// The functions of a compiled case: what the JIT has got, and what it has made of that.
#pragma once

#include "solver/pieces/statement.hpp"
#include "solver/rules/activation.hpp"

namespace jitcheck::solver {

struct Callee {
  Word address = 0;
  bpf::Prototype prototype;
  std::uint32_t inlined = 0;  // the id of a helper that the JIT inlines
  bool is_timer = false;      // of may_goto, which has a convention of its own
};

struct JittedFunction : GivenFunction {
  bpf::Location at;
  host::Image image;
  bpf::Machine machine;
  std::vector<Statement> statements;
  std::vector<std::uint32_t> starts;      // the first slot of each instruction of the case
  std::map<std::size_t, Callee> callees;  // by slot
  std::set<std::size_t> landings;         // the slots that a jump of any kind can reach
  std::vector<bpf::Registers> live;       // by slot: those whose values may still be used

  // The JIT has made the code for that CPU alone.
  void assume_machine(Path& path) const;
  // The instruction of the case that this slot has come from.
  [[nodiscard]] bpf::Location origin_of(std::size_t slot) const;
};

// The case must have code. Throws NotUnderstood.
std::deque<JittedFunction> functions_of(const oracle::CompiledCase& compiled,
                                        const host::HostedJit& jit,
                                        const bpf::TreeFeatures& features);

}  // namespace jitcheck::solver
