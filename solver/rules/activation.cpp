#include "solver/rules/activation.hpp"

#include "bpf/case/environment.hpp"
#include "bpf/reference/lowering.hpp"
#include "solver/rules/instruction.hpp"

namespace jitcheck::solver {

using arm64::just;
using arm64::kStackPointer;
using bpf::form_named;

Term Counter::value_for(Term count) const {
  const Term steps =
      as_signed(step) < 0 ? Term(0) - multiply(count, 0 - step, 64) : multiply(count, step, 64);
  return zero_extend(steps + start, size * 8);
}

Term Counter::read(State& state) const {
  return reg ? state.registers.get(*reg) : state.stack.peek(address, size);
}

void Counter::write(State& state, Term count) const {
  reg ? state.registers.set(*reg, value_for(count))
      : state.stack.poke({address, size, value_for(count)});
}

Activation::Activation(const ProofContext& context, Path& path, const Outline& outline,
                       std::optional<Code>* kept)
    : conventions_(context.conventions), path_(path), outline_(outline) {
  const Slot exit{form_named("exit").opcode};
  FunctionSource source = outline.shape.source(conventions_.features.numbering);
  if (outline.takes_arguments)
    source.incoming_arguments = conventions_.features.most_stack_arguments();
  source.tail_call_reachable = outline.reaches_tail_call;
  if (outline.calls)
    source.slots.push_back(
        {.opcode = form_named("call_helper").opcode, .imm = bpf::kFirstHelperDistance});
  if (outline.tail_calls)
    source.slots.push_back(
        slot_for(conventions_.features.numbering.slot_for(form_named("tail_call"))));
  tail_call_slot_ = source.slots.size() - 1;
  // A JIT may treat the last exit specially.
  source.slots.insert(source.slots.end(), {exit, exit});
  exits_ = {source.slots.size() - 1};
  source.traits.has_arena = outline.arena.has_value();
  source.traits.exception_boundary = outline.is_exception_boundary;
  source.traits.exception_callback = outline.is_exception_callback;
  if (kept != nullptr && *kept) {
    code_ = **kept;
    return;
  }
  std::vector<FunctionSource> functions{source};
  if (outline.is_subprogram) functions.insert(functions.begin(), caller_of(source));
  const std::size_t consultations = path.consultations();
  Compilation compilation = compile(context.jit, path, functions);
  if (compilation.functions.empty()) throw ClaimViolation(Claim::program_accepted, true);
  code_ = std::move(compilation.functions.back());
  if (code_.returns_in(exits_[0] - 1)) exits_.push_back(exits_[0] - 1);
  if (kept != nullptr && path.consultations() == consultations && code_.is_constant())
    *kept = code_;
}

void Activation::enter(State& state, Word offset) const {
  const Range prologue{code_.entry, code_.starts[0] - code_.entry};
  path_.require(offset % 4 == 0 && offset / 4 <= prologue.size, Claim::tail_call_entry_in_prologue);
  const Departure end =
      run_code(path_, state.registers, state.stack, code_, code_.entry + (offset / 4), prologue);
  path_.require(equal(end.address, code_.address_of(prologue.end())), Claim::prologue_reaches_body);
}

void Activation::run_body(State& state) const {
  RegisterFile& registers = state.registers;
  const Shape& shape = outline_.shape;
  for (unsigned reg = 0; reg < arm64::kFrameRegister; ++reg) {
    if (reg < arm64::kFirstCalleeSaved || (conventions_.scratch & just(reg)) != 0)
      registers.forget(reg);
  }
  for (unsigned reg = 0; reg < bpf::kRegisterCount; ++reg) {
    const Term holder = conventions_.holder(reg);
    if (reg <= 5 || reg == bpf::kAuxiliary) {
      registers.forget(holder);
    } else if (reg != bpf::kFramePointer) {
      registers.set(holder,
                    select(shape.uses[reg - 6], path_.fresh("unknown"), registers.get(holder)));
    }
  }
  if (outline_.calls) registers.forget(arm64::kLinkRegister);
  registers.forget_flags();
  constexpr Word kFarBelow = 1 << 24;
  state.stack.poke({registers.get(kStackPointer) - kFarBelow, kFarBelow, std::nullopt});
  if (shape.outgoing != 0)
    state.stack.poke({registers.get(kStackPointer), shape.outgoing_area(), std::nullopt});
  if (!shape.private_stack && path_.decide(shape.uses_frame())) {
    state.stack.poke({registers.get(conventions_.holder(bpf::kFramePointer)) - shape.depth,
                      shape.depth, std::nullopt});
  }
}

Departure Activation::tail_call(State& state, const ProgramArray& array) const {
  state.registers.set(conventions_.holder(2U), array.address);
  state.registers.set(conventions_.holder(3U), array.index);
  state.stack.array = array;
  const Departure end = run_code(path_, state.registers, state.stack, code_,
                                 tail_call_words().start, tail_call_words());
  state.stack.array.reset();
  return end;
}

Departure Activation::leave(State& state, std::size_t exit) const {
  const std::size_t first = code_.starts[exit];
  return run_code(path_, state.registers, state.stack, code_, first,
                  {first, code_.words.size() - first});
}

arm64::RegisterSet Activation::tail_call_inputs() const {
  arm64::RegisterSet inputs = 0;
  for (Word word = tail_call_words().start; word < tail_call_words().end(); ++word) {
    inputs |= arm64::effects_of(path_.value_at_zero(code_.words[word])).reads;
  }
  return inputs & mask_of(arm64::kFrameRegister) & ~mask_of(arm64::kFirstCalleeSaved + 1);
}

}  // namespace jitcheck::solver
