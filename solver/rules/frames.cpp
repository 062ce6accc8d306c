// frame/ rules: for each way into a function of any shape, the prologue sets up what the other
// rules assume, and each way out leaves what the next function or the caller assumes.
#include "solver/rules/frames.hpp"

#include "solver/rules/families.hpp"
#include "solver/rules/frame_cases.hpp"

namespace jitcheck::solver {
namespace {

using arm64::just;
using arm64::kFirstCalleeSaved;
using arm64::kFrameRegister;
using arm64::kLinkRegister;
using arm64::kStackPointer;

// Only a case that reaches the tail call limit can show that one of these fails.
constexpr std::array kTailCallCountClaims{
    Claim::tail_call_counter_exists, Claim::tail_call_count_preserved,
    Claim::tail_call_count_incremented, Claim::tail_call_limit_enforced};

enum class Variety : std::uint8_t { plain, private_stack, arena, exception_boundary };

// Only a run up to the limit shows these.

class FrameProof : public Proof {
 public:
  FrameProof(const ProofContext& context, Path& path, Entry entry, Stage stage, Variety variety,
             const GivenFunction* given = nullptr, std::size_t slot = 0)
      : Proof(context, path),
        entry_(entry),
        stage_(stage),
        variety_(variety),
        given_(given),
        slot_(slot),
        entries_(context, path) {}

  bool check() override {
    given_ != nullptr ? void(outline_ = given_->outline) : choose_outline();
    const Term count =
        is_below_subprogram(entry_) || is_by_tail_call(entry_) ? any_count("count_at_entry") : 0;
    State at_call = entries_.call(shares_count(), count);
    std::optional<Handover> handover;
    if (is_by_tail_call(entry_) || stage_ == Stage::tail_call)
      handover = entries_.handover(at_call, is_below_subprogram(entry_));
    State state = handover && is_by_tail_call(entry_) ? handover->state : at_call;
    if (is_by_tail_call(entry_)) entries_.counter().write(state, count);
    if (entry_ == Entry::exception_callback) throw_from_boundary(state);
    State at_entry = state;

    const Activation function = given_ != nullptr ? Activation(context_, path_, *given_, slot_)
                                                  : Activation(context_, path_, outline_);
    function.enter(state, handover && is_by_tail_call(entry_) ? handover->entry_offset : 0);
    if (stage_ == Stage::prologue) {
      check_arguments(state, at_entry);
      check_frame(function, state, at_call);
      if (outline_.reaches_tail_call) check_count(state, count);
      return true;
    }
    // The prologue's rule reports an r10 that is not set. With it the body could write anywhere,
    // which
    // makes for slow queries.
    const unsigned holder = conventions_.holder(bpf::kFramePointer);
    const bool is_left_alone = state.registers.get(holder) == at_entry.registers.get(holder);
    if (!is_by_tail_call(entry_) && is_left_alone && path_.decide(outline_.shape.uses_frame()))
      return true;
    function.run_body(state);
    const Term later_count = outline_.reaches_tail_call ? any_count("count") : count;
    if (outline_.reaches_tail_call) entries_.counter().write(state, later_count);
    if (handover && stage_ == Stage::tail_call) {
      check_tail_call(function, state, *handover, later_count);
      return true;
    }
    for (const std::size_t exit : function.exits())
      check_return(function, exit, state, at_call, later_count);
    return true;
  }

  Witness witness(const ClaimViolation& violation) override {
    const Shape& shape = outline_.shape;
    // A frame in use, with a bottom of its own, shows the most.
    path_.prefer(shape.stores && equal(shape.bottom, 16));
    path_.prefer(shape.stores);
    prefer_small(shape.depth);
    prefer_small(shape.outgoing);
    FrameScenario scenario{
        entry_, outline_,
        outline_.takes_arguments ? conventions_.features.most_stack_arguments() : 0};
    scenario.runs_to_limit = std::ranges::any_of(
        kTailCallCountClaims, [&](Claim claim) { return violation.claim == claim; });
    scenario.is_called_twice = stage_ == Stage::count_on_return;
    if (array_) {
      prefer_small(array_->size);
      prefer_small(array_->index);
    }
    const Model model = path_.model();
    const bool fits = !array_ || model(array_->size) <= bpf::kMaxArraySize;
    if (array_ && fits && !scenario.runs_to_limit) {
      scenario.index = model(array_->index);
      scenario.array_size = model(array_->size);
      scenario.slot_is_empty = model(array_->slot) == 0;
    }
    return {frame_cases(scenario, model), fits, path_.describe(model)};
  }

 private:
  [[nodiscard]] bool shares_count() const {
    return is_below_subprogram(entry_) && (given_ == nullptr || given_->shares_count);
  }

  // bpf_throw() calls the callback from any depth, with the frame record of the program's first
  // function. No register has been restored.
  void throw_from_boundary(State& state) {
    const Activation boundary =
        given_ != nullptr
            ? Activation(context_, path_, *given_->boundary, 0)
            : Activation(context_, path_,
                         {.shape = Shape::full(), .calls = true, .is_exception_boundary = true});
    boundary.enter(state);
    boundary.run_body(state);
    RegisterFile& registers = state.registers;
    const Term record = registers.get(kFrameRegister);
    for (unsigned reg = kFirstCalleeSaved + 1; reg < kStackPointer; ++reg) registers.forget(reg);
    registers.set(2, record);
    // bpf_throw() has pushed its own return address, and never returns.
    if (context_.oracle.jit().build().options_for({}).has(bpf::kShadowCallStack))
      registers.set(kFirstCalleeSaved, registers.get(kFirstCalleeSaved) + sizeof(Word));
    registers.set(kStackPointer, registers.get(kStackPointer) -
                                     shift_left(path_.variable("throwers_frames", 16), 4));
  }

  void choose_outline() {
    const bpf::TreeFeatures& features = conventions_.features;
    const bool is_private = variety_ == Variety::private_stack;
    outline_.is_exception_boundary = variety_ == Variety::exception_boundary;
    outline_.is_exception_callback = entry_ == Entry::exception_callback;
    if (variety_ == Variety::arena) outline_.arena.emplace();
    const bool may_tail_call =
        !is_private && !outline_.is_exception_callback &&
        (entry_ != Entry::subprogram || features.has(bpf::kSubprogramTailCalls));
    // The prover takes each size of a private stack in turn, so it does not also vary the
    // registers.
    outline_.shape =
        is_private ? Shape::with_any_frame(path_, features) : Shape::any(path_, features);
    outline_.shape.private_stack = is_private;
    outline_.is_subprogram = entry_ == Entry::subprogram || outline_.is_exception_callback;
    outline_.calls = path_.decide(path_.flag("calls"));
    outline_.tail_calls =
        stage_ == Stage::tail_call || (may_tail_call && path_.decide(path_.flag("tail_calls")));
    outline_.reaches_tail_call =
        outline_.tail_calls ||
        (outline_.calls && may_tail_call && path_.decide(path_.flag("callee_tail_calls")));
    // The verifier lets no function both have stack arguments and reach a tail call.
    if (outline_.reaches_tail_call) return;
    if (outline_.calls) outline_.shape.pass_any_arguments(path_, features);
    outline_.takes_arguments = entry_ == Entry::subprogram && features.most_stack_arguments() != 0;
  }

  Term any_count(const char* name) {
    const Term count = path_.variable(name, 16);
    path_.assume(between(0, count, conventions_.features.tail_call_limit));
    return count;
  }

  void check_arguments(State& state, State& at_entry) {
    for (unsigned reg = 1; reg <= (entry_ == Entry::subprogram ? 5 : 1); ++reg) {
      const unsigned passed_in = is_by_tail_call(entry_) ? conventions_.holder(reg) : reg - 1;
      path_.require(
          equal(state.registers.get(conventions_.holder(reg)), at_entry.registers.get(passed_in)),
          Claim::arguments_received);
    }
    for (unsigned reg = 0; reg < arm64::kArgumentRegisters && outline_.takes_arguments; ++reg) {
      if ((conventions_.stack_argument_registers() & just(reg)) != 0)
        path_.require(equal(state.registers.get(reg), at_entry.registers.get(reg)),
                      Claim::arguments_received);
    }
  }

  void check_frame(const Activation& function, State& state, State& at_call) {
    RegisterFile& registers = state.registers;
    const Term stack_pointer = registers.get(kStackPointer);
    path_.require(equal(zero_extend(stack_pointer, 4), 0), Claim::sp_aligned);
    const Term above_arguments = stack_pointer + outline_.shape.outgoing_area();
    path_.require(!less_signed(at_call.registers.get(kStackPointer), above_arguments),
                  Claim::caller_stack_preserved);
    if (outline_.calls) {
      const Term record = registers.get(kFrameRegister);
      path_.require(
          !less_signed(record, above_arguments) &&
              equal(state.stack.peek(record, 8), at_call.registers.get(kFrameRegister)) &&
              equal(state.stack.peek(record + 8, 8), at_call.registers.get(kLinkRegister)),
          Claim::frame_chain_valid);
    }
    const bool uses_frame = path_.decide(outline_.shape.uses_frame());
    if (uses_frame) check_frame_place(function, state, at_call, above_arguments);
    if (uses_frame || outline_.arena) check_frame_registers(function, state, uses_frame);
  }

  void check_frame_place(const Activation& function, State& state, State& at_call,
                         Term above_arguments) {
    RegisterFile& registers = state.registers;
    const Term top = registers.get(conventions_.holder(bpf::kFramePointer));
    if (outline_.shape.private_stack) {
      const Range own = function.private_stack();
      path_.require(equal(zero_extend(top, 3), 0) &&
                        between(own.start + outline_.shape.depth, top, own.end()),
                    Claim::frame_in_private_stack);
      return;
    }
    path_.require(equal(zero_extend(top, 3), 0) &&
                      !less_signed(top - outline_.shape.depth, above_arguments) &&
                      !less_signed(at_call.registers.get(kStackPointer), top),
                  Claim::frame_in_stack);
  }

  // The rebase/ rules start from a program's own prologue, run from its entry. The pieces of a
  // given function start from its own.
  void check_frame_registers(const Activation& function, State& state, bool uses_frame) {
    if (given_ != nullptr && !is_by_tail_call(entry_)) return;
    Outline as_program = outline_;
    as_program.is_subprogram = as_program.takes_arguments = as_program.is_exception_boundary =
        as_program.is_exception_callback = false;
    State normal = entries_.call(false, 0);
    given_ != nullptr ? function.enter(normal)
                      : Activation(context_, path_, as_program).enter(normal);
    const Term top = state.registers.get(conventions_.holder(bpf::kFramePointer));
    const Term normal_top = normal.registers.get(conventions_.holder(bpf::kFramePointer));
    for (unsigned reg = 0; reg <= kStackPointer; ++reg) {
      const RegisterFile::Cell cell = normal.registers.cell(reg);
      if ((conventions_.frame_registers & just(reg)) == 0 || cell.value == cell.initial) continue;
      if (outline_.arena && cell.value == outline_.arena->kernel) {
        path_.require(equal(state.registers.get(reg), cell.value), Claim::arena_base_set);
        continue;
      }
      // A private stack lies at no fixed distance from SP, so nothing can be rebased on that.
      if (!uses_frame || (outline_.shape.private_stack && reg == kStackPointer)) continue;
      path_.require(equal(state.registers.get(reg) - top, cell.value - normal_top),
                    Claim::stack_base_set);
    }
  }

  void check_count(State& state, Term count, Claim claim = Claim::tail_call_count_preserved) {
    const Counter& counter = entries_.counter();
    for (unsigned reg = 0; reg < kFrameRegister; ++reg) {
      if ((counter.carriers & just(reg)) != 0 && counter.reg != reg)
        path_.require(equal(state.registers.get(reg), entries_.carried(reg)), claim);
    }
    path_.require(equal(counter.read(state), counter.value_for(count)), claim);
  }

  void check_return(const Activation& function, std::size_t exit, State state, State& at_call,
                    Term count) {
    const Term result = state.registers.get(conventions_.holder(0U));
    const Departure end = function.leave(state, exit);
    if (stage_ == Stage::count_on_return) return check_count(state, count);
    path_.require(
        equal(end.address, at_call.registers.get(kLinkRegister)) && end.how == arm64::Branch::ret,
        Claim::returns_to_caller);
    path_.require(equal(state.registers.get(0), result), Claim::returns_r0);
    for (unsigned reg = kFirstCalleeSaved; reg <= kStackPointer; ++reg) {
      if (reg == kLinkRegister || (shares_count() && entries_.counter().reg == reg)) continue;
      path_.require(equal(state.registers.get(reg), at_call.registers.get(reg)),
                    Claim::caller_registers_restored);
    }
  }

  void check_tail_call(const Activation& function, State& state, Handover& handover, Term count) {
    const ProgramArray& array = array_.emplace(ProgramArray{
        path_.variable("array", 64), path_.variable("index", 64), path_.variable("max_entries", 32),
        path_.variable("slot", 64), path_.variable("bpf_func", 64), conventions_.facts});
    State before = state;
    const Departure end = function.tail_call(state, array);
    const bool is_in_range = path_.decide(less_unsigned(zero_extend(array.index, 32), array.size));
    const bool is_allowed =
        is_in_range && path_.decide(less_signed(count, conventions_.features.tail_call_limit));
    const bool is_made = is_allowed && !path_.decide(equal(array.slot, 0));
    const bool is_counted = is_made || (is_allowed && conventions_.features.empty_slot_counts);
    // If the tail call is right for a count of zero, then the bug is in the test of the limit.
    const bool is_at_limit = is_in_range && !path_.decide(equal(count, 0));
    const bool goes_on =
        end.how <= arm64::Branch::direct && end.address == function.after_tail_call();
    path_.require(goes_on != is_made,
                  is_at_limit ? Claim::tail_call_limit_enforced : Claim::tail_call_slot_checked);
    if (is_made) {
      path_.require(equal(end.address, array.entry + handover.entry_offset),
                    Claim::tail_call_reaches_target);
      path_.require(equal(state.registers.get(conventions_.holder(1U)),
                          before.registers.get(conventions_.holder(1U))),
                    Claim::tail_call_passes_r1);
      require_same(state, handover.state, handover.loose, Claim::tail_call_state_correct);
      path_.require(equal(entries_.counter().read(state), entries_.counter().value_for(count + 1)),
                    Claim::tail_call_count_incremented);
      return;
    }
    arm64::RegisterSet clobbered = conventions_.scratch | conventions_.stack_argument_registers() |
                                   just(conventions_.holder(bpf::kAuxiliary));
    for (unsigned reg = 0; reg <= 5; ++reg) clobbered |= just(conventions_.holder(reg));
    require_same(state, before, clobbered, Claim::untaken_tail_call_preserves_state);
    for (const Stack::Content& written :
         std::span(state.stack.contents()).subspan(before.stack.contents().size())) {
      path_.require(!entries_.counter().reg && written.address == entries_.counter().address,
                    Claim::untaken_tail_call_preserves_state);
    }
    check_count(state, count + (is_counted ? 1 : 0), Claim::tail_call_count_incremented);
  }

  // In all but the count and the `loose` registers.
  void require_same(State& state, State& model, arm64::RegisterSet loose, Claim claim) {
    const Counter& counter = entries_.counter();
    for (unsigned reg = 0; reg <= kStackPointer; ++reg) {
      if ((loose & just(reg)) == 0 && counter.reg != reg)
        path_.require(equal(state.registers.get(reg), model.registers.get(reg)), claim);
    }
    for (const Stack::Content& saved : std::vector(model.stack.contents())) {
      if (!saved.value || (!counter.reg && saved.address == counter.address)) continue;
      const unsigned size = saved.size.constant();
      const bool is_live = model.stack.peek(saved.address, size) == *saved.value;
      if (is_live) path_.require(equal(state.stack.peek(saved.address, size), *saved.value), claim);
    }
  }

  Entry entry_;
  Stage stage_;
  Variety variety_;
  const GivenFunction* given_;
  std::size_t slot_;
  Entries entries_;
  Outline outline_;
  std::optional<ProgramArray> array_;
};

}  // namespace

void add_frame_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  for (const auto& [entry_name, entry] :
       {std::pair{"program", Entry::program},
        {"subprogram", Entry::subprogram},
        {"tail-callee", Entry::tail_callee},
        {"subprogram-tail-callee", Entry::subprogram_tail_callee}}) {
    const bool may_tail_call =
        !is_below_subprogram(entry) || features.has(bpf::kSubprogramTailCalls);
    if (!may_tail_call && is_by_tail_call(entry)) continue;
    const auto add = [&](const char* stage_name, Stage stage) {
      const std::string name = std::format("frame/{}/{}", stage_name, entry_name);
      rules.push_back(make_rule<FrameProof>(name, entry, stage, Variety::plain));
      if (features.has(bpf::kArenas))
        rules.push_back(make_rule<FrameProof>(name + "/arena", entry, stage, Variety::arena));
      if (features.has(bpf::kExceptions) && entry != Entry::subprogram)
        rules.push_back(
            make_rule<FrameProof>(name + "/exceptions", entry, stage, Variety::exception_boundary));
      // A program that tail-calls has no private stack.
      if (stage <= Stage::epilogue && features.has(bpf::kPrivateStacks))
        rules.push_back(
            make_rule<FrameProof>(name + "/private", entry, stage, Variety::private_stack));
    };
    add("prologue", Stage::prologue);
    add("epilogue", Stage::epilogue);
    if (may_tail_call) add("tail-call", Stage::tail_call);
    if (may_tail_call && is_below_subprogram(entry)) add("count-on-return", Stage::count_on_return);
  }
  if (!features.has(bpf::kExceptions)) return;
  for (const auto& [name, stage] :
       {std::pair{"prologue", Stage::prologue}, {"epilogue", Stage::epilogue}})
    rules.push_back(make_rule<FrameProof>(std::format("frame/{}/exception-callback", name),
                                          Entry::exception_callback, stage, Variety::plain));
}

std::unique_ptr<Proof> frame_proof(const ProofContext& context, Path& path, Entry entry,
                                   Stage stage, const GivenFunction& function, std::size_t slot) {
  return std::make_unique<FrameProof>(context, path, entry, stage, Variety::plain, &function, slot);
}

}  // namespace jitcheck::solver
