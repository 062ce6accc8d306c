// The base class of the rules about one BPF instruction.
#pragma once

#include "solver/cpu.hpp"
#include "solver/pieces/relation.hpp"
#include "solver/pieces/statement.hpp"
#include "solver/rule.hpp"
#include "solver/rules/shape.hpp"
#include "solver/rules/watch.hpp"

namespace jitcheck::solver {

// What the rules about one instruction share. Its code starts in a state of which only this is
// known: the frame is as the prologue left it. The frame/ rules prove that it always is.
class InstructionProof : public Proof {
 public:
  Witness witness(const ClaimViolation& violation) override;

 protected:
  // The operands that the form has are unknown, and valid.
  InstructionProof(const ProofContext& context, Path& path, const bpf::Form& form, Shape shape)
      : InstructionProof(context, path, any_statement(path, form), shape) {}
  InstructionProof(const ProofContext& context, Path& path, const Statement& statement,
                   Shape shape);

  // With the tree's own numbers.
  [[nodiscard]] Slot slot() const { return statement().slots(conventions_.features.numbering)[0]; }
  [[nodiscard]] virtual Statement statement() const { return {&form_, dst_, src_, off_, imm_}; }
  // Gives the program an arena, at any addresses that a kernel can give one.
  void place_arena_anywhere();
  // Puts the instructions after those of the shape, and an exit after them.
  [[nodiscard]] FunctionSource function_with(const std::vector<Slot>& slots) const;
  // False if the JIT refuses. The path forks for each neighbour that the JIT looks at, and for a
  // subprogram. It ends with PathCovered where that needs no claims of the caller's.
  bool compile_and_enter(std::vector<FunctionSource> functions, const ir::Stretch& stretch = {});
  // The two steps of that, without the forks. The result starts with the first of `functions`.
  Compilation compile_here(std::vector<FunctionSource> functions, const ir::Stretch& stretch,
                           const std::function<void(ir::Executor&)>& prepare = {});
  bool enter(Compilation compilation);
  // From the first slot that function_with() was given, up to the epilogue.
  [[nodiscard]] bool have_same_body(const Compilation& one, const Compilation& other) const;

  // Slots are counted from the first that function_with() was given.
  [[nodiscard]] Range window(std::size_t first, std::size_t count = 1) const;
  [[nodiscard]] Term address_of_slot(std::size_t slot) const;
  Departure run(Bus& bus, Range words, std::size_t first);
  // After a fault it runs the tree's handler, and goes on from where that says.
  void run_to_next(Bus& bus, std::size_t slots = 1);

  Term before(Term bpf_register) { return relation_.before(bpf_register); }
  Term after(Term bpf_register) { return relation_.after(bpf_register); }
  Term source_operand() { return form_.has_src ? before(src_) : imm_; }
  void require_others_kept(std::optional<Term> output, arm64::RegisterSet may_change = 0);

  // The claims for each kind of instruction that stands alone. They are in claims.cpp.
  void check_access(Watch& watch);
  void check_order(const Watch& watch);
  void check_argument_move(Term index);
  void check_barrier();
  void check_inlined_helper(std::uint32_t id);
  void check_indirect_jump();

  // Returns the address at which the tree's handler goes on.
  virtual Term handle_fault(Term pc);
  // What the tree's handler has reported.
  struct FaultReport {
    Term count, is_write, address, pc;
  };

  // The parts of a witness.
  virtual void prefer_replayable() {}
  [[nodiscard]] virtual std::vector<bpf::Instruction> witness_body(const Model& model) const;
  // Changes the registers and memory that the body starts with; may add instructions before it.
  virtual void prepare_witness(const Model& /*model*/, std::map<unsigned, Word>& /*values*/,
                               bpf::Case& /*test_case*/) const {}
  [[nodiscard]] virtual bool is_faithful(const Model& model) const;
  [[nodiscard]] bpf::Instruction concrete(const Model& model) const {
    return statement().in(model);
  }

  const bpf::Form& form_;
  Shape shape_;
  std::optional<Arena> arena_;
  bool lse_ = true;
  bool tries_subprogram_ = true;
  bool is_subprogram_ = false;
  bool takes_arguments_ = false;  // as many as any subprogram can
  std::size_t first_slot_ = 0;    // of those that function_with() is given
  std::size_t subject_ = 0;       // the instruction's slot among them
  std::optional<Leeway> leeway_;  // where it is known which registers are dead
  arm64::RegisterSet frame_registers_ = conventions_.frame_registers;  // as the prologue left them
  Term dst_, src_, off_, imm_;
  std::optional<FaultReport> fault_report_;
  std::vector<Code> code_;
  std::shared_ptr<const ir::Executor> executor_;
  Relation relation_{path_, conventions_};
  RegisterFile& registers_ = relation_.registers;

 private:
  [[nodiscard]] bool depends_on_frame() const {
    return form_.accesses_memory() && statement().base() == bpf::kFramePointer &&
           !shape_.private_stack;
  }
  [[noreturn]] void check_neighbours(std::vector<FunctionSource> functions,
                                     const ir::Stretch& stretch, const Compilation& alone);
  // What a witness does after the body, to show damage beyond BPF's registers.
  enum class Sequel : std::uint8_t { nothing, tail_calls, passes_arguments };
  [[nodiscard]] bpf::Case witness_case(const Model& model, Sequel sequel) const;
};

}  // namespace jitcheck::solver
