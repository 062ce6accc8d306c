#include "solver/rules/entries.hpp"

#include "bpf/case/environment.hpp"

namespace jitcheck::solver {

using arm64::just;
using arm64::kFirstCalleeSaved;
using arm64::kFrameRegister;
using arm64::kStackPointer;

Activation Entries::compile_model(bool is_full, bool is_subprogram) {
  const Outline outline{.shape = is_full ? Shape::full() : Shape{},
                        .tail_calls = true,
                        .is_subprogram = is_subprogram,
                        .reaches_tail_call = true};
  return {context_, path_, outline, &context_.model_code[{is_full, is_subprogram}]};
}

State& Entries::body_state() {
  if (!body_state_) {
    State state = call(false, 0);
    const Activation model = compile_model(false, false);
    model.enter(state);
    carriers_ = model.tail_call_inputs();
    body_state_ = std::move(state);
  }
  return *body_state_;
}

State Entries::call(bool from_function, Term count) {
  State state{RegisterFile(path_, from_function ? "caller_" : "kernel_"), Stack(path_)};
  Term stack_pointer = entry_stack_pointer(path_);
  if (from_function) {
    stack_pointer = body_state().registers.get(kStackPointer) -
                    shift_left(path_.variable("callers_frames", 16), 4);
    for (unsigned reg = 0; reg < kFrameRegister; ++reg) {
      if ((counter().carriers & just(reg)) != 0) state.registers.set(reg, carried(reg));
    }
    counter().write(state, count);
    if (!counter().reg) state.stack.shared_place = counter().address;
  }
  state.registers.set(kStackPointer, stack_pointer);
  state.stack.callers_bottom = stack_pointer;
  return state;
}

Entries::Left Entries::leave_by_tail_call(State state, const Activation& model) {
  model.enter(state);
  model.run_body(state);
  if (counter_) counter_->write(state, 0);
  constexpr Word kEntry = bpf::kCallBase + 0x100'0000;
  const Departure end = model.tail_call(
      state, {bpf::array_address(0), 0, 1, bpf::kTask.start, kEntry, context_.conventions.facts});
  const Term offset = end.address - kEntry;
  path_.require(offset.is_constant() && offset.constant() < 0x1000, Claim::tail_call_entry_exists);
  return {std::move(state), offset.constant()};
}

// The counter is found as the one register or stack word that the first tail call changes from one
// constant to another.
const Counter& Entries::counter() {
  if (counter_) return *counter_;
  State& before = body_state();
  State after = leave_by_tail_call(call(false, 0), compile_model(false, false)).state;
  std::optional<Counter> found;
  const auto consider = [&](Counter place) {
    const Term first = place.read(before);
    const Term second = place.read(after);
    if (!first.is_constant() || !second.is_constant() || first == second) return;
    place.start = first.constant();
    place.step = jitcheck::sign_extend(second.constant() - first.constant(), place.size * 8);
    place.carriers = carriers_;
    found = place;
  };
  for (unsigned reg = kFirstCalleeSaved; reg < kFrameRegister; ++reg) consider({.reg = reg});
  for (const Stack::Content& content : std::vector(after.stack.contents())) {
    if (content.value)
      consider(
          {.address = content.address, .size = static_cast<unsigned>(content.size.constant())});
  }
  if (!found) throw ClaimViolation(Claim::tail_call_counter_exists, true);
  return counter_.emplace(*found);
}

Handover Entries::handover(const State& at_call, bool from_subprogram) {
  counter();
  Left plain = leave_by_tail_call(at_call, compile_model(false, from_subprogram));
  Left full = leave_by_tail_call(at_call, compile_model(true, from_subprogram));
  Handover handover{plain.state, plain.entry_offset,
                    mask_of(kFirstCalleeSaved) | just(arm64::kLinkRegister)};
  for (unsigned reg = kFirstCalleeSaved + 1; reg < kFrameRegister; ++reg) {
    if (plain.state.registers.get(reg) != full.state.registers.get(reg))
      handover.loose |= just(reg);
  }
  for (unsigned reg = 0; reg < kStackPointer; ++reg) {
    if ((handover.loose & just(reg)) != 0) handover.state.registers.forget(reg);
  }
  handover.state.registers.forget_flags();
  return handover;
}

}  // namespace jitcheck::solver
