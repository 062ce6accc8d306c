// How the state of a BPF function lies in the CPU between two of its instructions: each register is
// in its holder, and the frame is as the prologue left it. The frame/ rules prove that a function
// starts so, and every other proof that its piece of code keeps it so.
#pragma once

#include "solver/conventions.hpp"
#include "solver/cpu.hpp"

namespace jitcheck::solver {

// The registers that a prologue has set for the body to rely on, with their values.
using FrameRegisters = std::vector<std::pair<Term, Term>>;

// Runs the prologue. Of those that it sets, r10's holder and `relied_on` count.
FrameRegisters run_prologue(Path& path, const Conventions& conventions, const Code& code,
                            arm64::RegisterSet relied_on);

// What a piece of code need not keep, beside the scratch registers.
struct Leeway {
  arm64::RegisterSet registers = 0;
  Condition keeps_auxiliary = true;
};

class Relation {
 public:
  Relation(Path& path, const Conventions& conventions)
      : registers(path, ""),
        flags_before(registers.flags),
        path_(path),
        conventions_(conventions) {}

  void enter(const FrameRegisters& frame);

  // The index of that BPF register's holder among the cells of `registers`.
  std::size_t cell_of(Term bpf_register);
  Term before(Term bpf_register) {
    return registers.cell(conventions_.holder(bpf_register)).initial;
  }
  Term after(Term bpf_register) { return registers.get(conventions_.holder(bpf_register)); }
  // Whether the code may leave anything in that A64 register.
  [[nodiscard]] Condition is_free(Term number, const Leeway& leeway) const;
  // In all but the holder of `output`.
  void require_kept(std::optional<Term> output, const Leeway& leeway);

  [[nodiscard]] const Conventions& conventions() const { return conventions_; }

  RegisterFile registers;
  arm64::Flags<Term> flags_before;

 private:
  Path& path_;
  const Conventions& conventions_;
};

}  // namespace jitcheck::solver
