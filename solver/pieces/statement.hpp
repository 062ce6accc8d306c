// A BPF instruction whose operands may be unknown.
#pragma once

#include "bpf/isa/numbering.hpp"
#include "solver/compilation.hpp"

namespace jitcheck::solver {

struct Statement {
  const bpf::Form* form = nullptr;
  Term dst, src, off, imm;  // a jump has its distance in `off`
  std::size_t slot = 0;
  std::size_t target = 0;          // the slot that a jump goes to
  bool is_zero_extension = false;  // a move that the verifier has marked as one

  [[nodiscard]] std::size_t end() const { return slot + (form->is_wide() ? 2 : 1); }
  [[nodiscard]] Term base() const { return form->kind == bpf::Kind::load ? src : dst; }
  // What the verifier asks of its operands, whatever the state.
  [[nodiscard]] Condition is_valid() const;
  [[nodiscard]] Condition names(unsigned reg) const { return equal(dst, reg) || equal(src, reg); }
  // With the tree's own numbers.
  [[nodiscard]] std::vector<Slot> slots(const bpf::Numbering& numbering) const;
  // Without a target.
  [[nodiscard]] bpf::Instruction in(const Model& model) const;
};

// The operands that the form has are unknown, and valid.
Statement any_statement(Path& path, const bpf::Form& form);
Statement statement_for(const bpf::Instruction& instruction, std::size_t slot = 0);

// Whether a Sequence can have it: arithmetic, a direct jump, or an access that may be merged.
inline bool is_plain(const bpf::Form& form) {
  using bpf::Kind;
  return form.kind == Kind::alu || form.kind == Kind::load_imm64 || form.jumps() ||
         (form.kind == Kind::cast && form.op != bpf::Op::to_kernel) ||
         (form.accesses_memory() && !form.stands_alone());
}

}  // namespace jitcheck::solver
