// The base class of the rules about several plain instructions in a row.
#pragma once

#include "bpf/case/environment.hpp"
#include "solver/pieces/sequence.hpp"
#include "solver/rules/instruction.hpp"

namespace jitcheck::solver {

// A jump that lands among the instructions. It is compiled, and its own rule proves it.
struct Landing {
  const bpf::Form* form = nullptr;
  bool is_backward = false;
  std::size_t slot = 0;
};

// The instructions stand in a short program, with these slots:
//
//   a far target, a marker, a landing, the body, a landing, a marker, a far target
//
// The markers stretch it to any length (see ir/stretch.hpp). A slot that has no use holds a move.
class SequenceProof : public InstructionProof {
 protected:
  static constexpr std::size_t kBodyStart = 3;

  // The body has room for that many slots.
  SequenceProof(const ProofContext& context, Path& path, Shape shape, std::size_t room);

  // Forks for each place that a jump at that slot can go to, and sets its target and its distance.
  // Those in the body come after `earliest`.
  void aim(Statement& jump, std::size_t earliest);
  // The verifier lets no access through r10 leave the frame.
  [[nodiscard]] Condition is_valid(const Statement& statement) const;

  ir::Stretch stretch();
  [[nodiscard]] FunctionSource function(const ir::Stretch& stretch) const;
  [[nodiscard]] std::size_t forward_target() const { return body_end_ + 2; }
  [[nodiscard]] bool goes_far() const;
  // False for a refusal that a far jump excuses.
  bool enter_or_excuse(Compilation compilation);
  void check_from(std::size_t slot);

  [[nodiscard]] Range body_words() const {
    return window(entry_, body_.empty() ? 0 : body_.back().end() - entry_);
  }
  [[nodiscard]] Leeway leeway() const;
  void prefer_replayable() override;

  std::size_t body_end_;
  std::vector<Statement> body_;
  std::optional<Landing> landing_;
  std::size_t entry_ = 0;
  std::optional<Sequence> sequence_;
  Term gap_;    // the words that a far jump passes beyond those of the short program
  Term slots_;  // and the slots
};

// The part of a witness's first region that its accesses go to.
constexpr Range kWitnessMemory{bpf::region_address(0) + 0x400, 0x800};

}  // namespace jitcheck::solver
