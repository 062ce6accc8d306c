// The symbolic stack that the frame/ rules run on.
#pragma once

#include "kernel/hosted/glue/abi.h"
#include "solver/cpu.hpp"
#include "solver/rules/shape.hpp"

namespace jitcheck::solver {

// What a tail call finds outside the stack.
struct ProgramArray {
  Term address, index, size, slot, entry;
  jitcheck_facts facts{};
};

// The memory that prologues, epilogues and tail calls see.
class Stack : public Bus {
 public:
  struct Content {
    Term address;
    Term size;
    std::optional<Term> value;  // nothing: anything may have been written there
  };

  explicit Stack(Path& path) : path_(&path) {}

  Term load(Term address, arm64::Access access) override;
  void store(Term address, arm64::Access access, Term value) override;
  void end_instruction(Term sp_before, Term sp_after) override;

  // These make no claims.
  Term peek(Term address, unsigned size);
  void poke(const Content& content) { contents_.push_back(content); }
  [[nodiscard]] const std::vector<Content>& contents() const { return contents_; }

  Term callers_bottom;               // the code may write below this,
  std::optional<Term> shared_place;  // and here
  std::optional<ProgramArray> array;

 private:
  [[nodiscard]] bool is_on_stack(Term address) const;
  Term load_from_array(Term address, unsigned size);

  Path* path_;
  std::vector<Content> contents_;  // oldest first
  std::vector<Term> accessed_;     // by this instruction
};

}  // namespace jitcheck::solver
