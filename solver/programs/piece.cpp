#include "solver/programs/piece.hpp"

#include "bpf/case/environment.hpp"
#include "solver/pieces/replay.hpp"
#include "solver/rules/calling.hpp"
#include "support/random.hpp"

namespace jitcheck::solver {
namespace {

class PieceProof : public CallingProof {
 public:
  PieceProof(const ProofContext& context, Path& path, const Piece& piece,
             const FrameRegisters& frame, Operands& operands)
      : CallingProof(context, path, piece.statements[0]),
        piece_(piece),
        function_(*piece.function),
        operands_(operands) {
    // Only the piece's own words are copied, so that the time does not grow with the function.
    const Range words = piece.words();
    const auto own = std::span(function_.code.words).subspan(words.start, words.size);
    code_ = {Code{.words = {own.begin(), own.end()},
                  .starts = {0, words.size},
                  .image = function_.code.address_of(words.start)}};
    first_slot_ = 0;
    lse_ = function_.machine.lse;
    if (!is_plain(form_) || form_.kind == bpf::Kind::cast) function_.assume_machine(path);
    arena_ = function_.outline.arena;
    relation_.enter(frame);
  }

  bool check() override {
    using bpf::Kind;
    if (is_plain(form_)) {
      Sequence& sequence =
          sequence_.emplace(path_, relation_, piece_.statements, piece_.statements[0].slot,
                            Sequence::Against::code, arena_.value_or(Arena{}));
      sequence.require_of_code(code_[0], window(0), address_of(sequence.source().exit),
                               leeway_at(sequence.source().exit));
      return true;
    }
    leeway_ = leeway_at(piece_.statements[0].end());
    if (form_.accesses_memory()) {
      Watch watch(path_, form_);
      check_access(watch);
      check_order(watch);
    } else if (form_.moves_argument()) {
      check_argument_move((std::abs(as_signed(off_.constant())) / sizeof(Word)) - 1);
    } else if (form_.kind == Kind::barrier) {
      check_barrier();
    } else if (form_.kind == Kind::indirect_jump) {
      leeway_ = {0, false};
      check_indirect_jump();
    } else if (form_.kind == Kind::exit) {
      check_exit();
    } else {
      check_call();
    }
    return true;
  }

  Witness witness(const ClaimViolation& violation) override {
    if (sequence_) prefer_accesses_in({bpf::region_address(0), bpf::kPageSize}, *sequence_, path_);
    for (const RegisterFile::Cell& cell : registers_.cells()) prefer_small(cell.initial);
    const Model model = path_.model();
    note_operands(model);
    Witness found{.values = std::format("from {}\nthe code is:{}", describe_state(relation_, model),
                                        list_words(code_[0], window(0), model))};
    if (!sequence_ || !violation.runs_show_it || !can_be_replayed()) return found;
    const std::size_t exit = sequence_->source().exit;
    const auto difference =
        replay_words(*sequence_, model, code_[0], window(0), address_of(exit), leeway_at(exit));
    if (!difference)
      throw NotUnderstood("a counterexample to '{}' does not fail in Unicorn ({})", violation.claim,
                          found.values);
    std::tie(found.expected, found.actual) = std::tie(difference->expected, difference->actual);
    return found;
  }

 private:
  [[nodiscard]] Term address_of(std::size_t slot) const {
    return function_.code.address_of(function_.code.starts.at(slot));
  }
  [[nodiscard]] const Callee& callee() const {
    return function_.callees.at(piece_.statements[0].slot);
  }

  [[nodiscard]] Leeway leeway_at(std::size_t slot) const {
    const bpf::Registers live = function_.live.at(slot);
    Leeway leeway{0, bpf::includes(live, bpf::kAuxiliary)};
    for (unsigned reg = 0; reg < bpf::kFramePointer && piece_.spares_dead_registers; ++reg) {
      if (!bpf::includes(live, reg)) leeway.registers |= arm64::just(conventions_.holder(reg));
    }
    return leeway;
  }

  // The replay has no system registers.
  [[nodiscard]] bool can_be_replayed() const {
    return std::ranges::none_of(piece_.statements, [](const Statement& each) {
      return each.form->op == bpf::Op::to_this_cpu;
    });
  }

  void note_operands(const Model& model) {
    bpf::Registers read = 0, addresses = bpf::only(bpf::kFramePointer);
    for (const Statement& each : piece_.statements) {
      read |= each.in(model).inputs();
      if (each.form->accesses_memory()) addresses |= bpf::only(each.base().constant());
    }
    operands_.clear();
    for (bpf::Register reg = 0; reg < bpf::kRegisterCount; ++reg) {
      for (const RegisterFile::Cell& cell : registers_.cells()) {
        if (bpf::includes(read & ~addresses, reg) && cell.number == conventions_.holder(reg))
          operands_[reg] = model(cell.initial);
      }
    }
  }

  void check_exit() {
    Bus no_memory;
    const std::size_t epilogue = function_.code.starts.size() - 1;
    const Departure end = run(no_memory, window(0), 0);
    path_.require(equal(end.address, address_of(epilogue)) && end.how <= arm64::Branch::direct,
                  Claim::exit_reaches_epilogue);
    leeway_ = leeway_at(epilogue);
    require_others_kept(std::nullopt);
  }

  void check_call() {
    if (callee().is_timer) return check_timer_call();
    if (callee().inlined != 0) {
      check_inlined_helper(callee().inlined);
    } else {
      const Term result = run_call(callee().address);
      path_.require(equal(zero_extend(after(0) ^ result, callee().prototype.result.size * 8), 0),
                    Claim::call_result_in_r0);
    }
    leeway_ = {leeway_at(piece_.statements[0].end()).registers, false};
    require_saved_registers_kept(callee().inlined != 0 ? 0 : arm64::just(arm64::kLinkRegister));
  }

  // It finds BPF's registers in their holders, and changes only r11.
  void check_timer_call() {
    Bus no_memory;
    const Departure call = run(no_memory, window(0), 0);
    path_.require(
        equal(call.address, callee().address) &&
            (call.how == arm64::Branch::direct_call || call.how == arm64::Branch::indirect_call),
        Claim::call_reaches_target);
    const Leeway keeps_all{arm64::just(arm64::kLinkRegister), true};
    relation_.require_kept(std::nullopt, keeps_all);
    const Word resume = path_.choose(registers_.get(arm64::kLinkRegister) - address_of_slot(0)) / 4;
    for (unsigned reg = 0; reg < arm64::kFrameRegister; ++reg) {
      if ((conventions_.scratch & arm64::just(reg)) != 0 ||
          reg == conventions_.holder(bpf::kAuxiliary))
        registers_.forget(reg);
    }
    const Term count = after(bpf::kAuxiliary);
    const Departure end = run(no_memory, window(0), resume);
    path_.require(equal(end.address, address_of_slot(1)) && equal(after(bpf::kAuxiliary), count),
                  Claim::falls_through);
    relation_.require_kept(bpf::kAuxiliary, keeps_all);
  }

  void check_arguments() override {
    const std::vector<bpf::CType>& types = callee().prototype.arguments;
    for (unsigned index = 0; index < std::min<std::size_t>(types.size(), arm64::kArgumentRegisters);
         ++index)
      path_.require(equal(zero_extend(registers_.get(index), types[index].size * 8),
                          types[index].as_passed(argument(index), arena_.value_or(Arena{}).kernel)),
                    Claim::typed_arguments_passed);
  }

  // The hosted handler runs on numbers. The insn/ rules prove that it does the same for any others.
  Term handle_fault(Term pc) override {
    jitcheck_registers before{.pc = pc.constant()};
    for (Word reg = 0; reg < std::size(before.general); ++reg)
      before.general[reg] = scramble(reg, 1);
    jitcheck_registers after = before;
    path_.require(context_.oracle.jit().handle_fault(function_.image, after).has_value(),
                  Claim::fault_handled);
    for (Word reg = 0; reg < std::size(before.general); ++reg) {
      if (after.general[reg] != before.general[reg]) registers_.set(reg, after.general[reg]);
    }
    return after.pc;
  }

  Piece piece_;
  const JittedFunction& function_;
  Operands& operands_;
  std::optional<Sequence> sequence_;
};

}  // namespace

std::unique_ptr<Proof> piece_proof(const ProofContext& context, Path& path, const Piece& piece,
                                   const FrameRegisters& frame, Operands& operands) {
  return std::make_unique<PieceProof>(context, path, piece, frame, operands);
}

}  // namespace jitcheck::solver
