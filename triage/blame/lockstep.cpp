#include "triage/blame/lockstep.hpp"

#include <bit>

namespace jitcheck::oracle {
namespace {

using Fault = Culprit::Fault;

class Lockstep {
 public:
  Lockstep(const TracePair& traces, const FrameMap& frames, const RegisterMap& registers)
      : traces_(traces),
        frames_(frames),
        registers_(registers),
        reference_(traces.trace().steps),
        machine_(traces.execution.steps) {}

  std::optional<Culprit> find(const Divergence& divergence) {
    Culprit current;
    const Word start = traces_.code.code_of({}).start;
    while (current.end < machine_.size() && machine_[current.end].pc != start) ++current.end;
    if (divergence.machine_step < current.end) return std::nullopt;
    for (; current.reference_step < reference_.size(); ++current.reference_step) {
      current.first = current.end;
      current.function_entered = callers_.back().entered;
      const bool arrives = advance(current);
      if (current.end == emulator::kMaxTracedSteps) return std::nullopt;
      const bool is_reached = current.reference_step == divergence.reference_step ||
                              divergence.machine_step < current.end;
      if (is_reached || !arrives) {
        const bool is_control = !is_reached || divergence.symptom == Divergence::Symptom::control;
        if (!arrives && is_control) current.fault = Fault::wrong_way;
        if (is_reached && divergence.argument >= bpf::kRegisterArguments)
          return with_argument(current, *divergence.argument - bpf::kRegisterArguments);
        return first_wrong(operands_of(instruction(current))).value_or(current);
      }
      track_registers(current);
    }
    return std::nullopt;
  }

 private:
  // For each wrong register, the instruction whose fault it goes back to.
  using Taints = std::array<std::optional<Culprit>, bpf::kRegisterCount>;

  struct StoredArgument {
    Culprit::Argument store;
    std::optional<Culprit> taint;  // of the register that it came from
  };
  struct Caller {
    Taints taints;
    std::size_t entered = 0;
  };

  [[nodiscard]] const bpf::Instruction& instruction(const Culprit& step) const {
    return instruction_at(traces_.test_case(), reference_[step.reference_step].at);
  }

  static bpf::Registers operands_of(const bpf::Instruction& instruction) {
    const bool is_kernel_call =
        instruction.kind() == bpf::Kind::helper_call || instruction.kind() == bpf::Kind::throw_call;
    return is_kernel_call ? bpf::kArguments : instruction.inputs();
  }

  [[nodiscard]] bool is_in_prologue(Word pc) const {
    const emulator::Origin* origin = traces_.code.origin_of(pc);
    return origin != nullptr && origin->part == emulator::Origin::Part::prologue;
  }

  // Sets `end` to where the emulator leaves the instruction; true if it then is where it should be.
  bool advance(Culprit& current) const {
    if (current.reference_step + 1 == reference_.size()) {
      current.end = machine_.size();
      return traces_.execution.events.back().type == emulator::Event::Type::ret;
    }
    const bpf::Location at = reference_[current.reference_step].at;
    const bpf::Location next = reference_[current.reference_step + 1].at;
    const Word expected = traces_.code.code_of(next).start;
    const bool exits = instruction(current).kind() == bpf::Kind::exit;
    const bool is_jump = instruction(current).kind() == bpf::Kind::jump ||
                         instruction(current).kind() == bpf::Kind::branch;
    // An exit passes through the end of the call that it returns to.
    const bpf::Location call{next.program, next.function, next.index - 1};
    if (exits || traces_.code.code_of(at).size != 0) ++current.end;
    for (; current.end < machine_.size(); ++current.end) {
      const Word pc = machine_[current.end].pc;
      if (pc == expected) return true;
      // A jump into the prologue can still reach its target, but with a second frame on the stack.
      if (is_jump && is_in_prologue(pc)) return false;
      const emulator::Origin* origin = traces_.code.body_origin_of(pc);
      if (origin == nullptr || origin->at == at) continue;
      // A jump to a function's start skips what the verifier has put before its first instruction.
      if (traces_.code.is_verified() && traces_.code.code_of(origin->at).start == expected &&
          expected == traces_.code.code_of({next.program, next.function}).start)
        return true;
      // A callback also exits to the loop that the verifier has made of a call of bpf_loop.
      if (!exits || (origin->at != call && loader::callee_id(instruction_at(
                                               traces_.test_case(), origin->at)) != bpf::kLoopId))
        return false;
    }
    current.end = machine_.size();
    return false;
  }

  [[nodiscard]] std::optional<Culprit> first_wrong(bpf::Registers among) const {
    std::optional<Culprit> first;
    for (unsigned reg = 0; reg < bpf::kRegisterCount; ++reg) {
      const auto& taint = taints_[reg];
      if (bpf::includes(among, reg) && taint && (!first || taint->first < first->first))
        first = taint;
    }
    return first;
  }

  [[nodiscard]] std::optional<Word> resolve(bpf::Value value) const {
    const auto at = std::bit_cast<bpf::Location>(value.bits);
    if (value.frame == bpf::Value::kCode && at.index == 0 && at.function != 0)
      return traces_.code.image_of(at).entry;
    return frames_.resolve(value);
  }

  // For an instruction that finds a stack argument wrong.
  [[nodiscard]] Culprit with_argument(Culprit user, unsigned index) const {
    user.argument = arguments_[index].store;
    return arguments_[index].taint.value_or(user);
  }

  void track_calls(const Culprit& current) {
    const bpf::Step& step = reference_[current.reference_step];
    const unsigned nesting = reference_[current.reference_step + 1].nesting;
    if (nesting > step.nesting) callers_.push_back({taints_, current.first});
    for (; callers_.size() > nesting; callers_.pop_back()) {
      std::copy(callers_.back().taints.begin() + 1, callers_.back().taints.end(),
                taints_.begin() + 1);
    }
    if (step.tail_call == bpf::TailCallOutcome::taken ||
        instruction(current).kind() == bpf::Kind::throw_call)
      callers_.back().entered = current.first;
  }

  void track_registers(const Culprit& current) {
    const bpf::Instruction& done = instruction(current);
    const auto inherited = first_wrong(done.inputs());
    if (done.kind() == bpf::Kind::store_argument)
      arguments_[done.argument()] = {{done.argument(), current.first, current.end}, inherited};
    track_calls(current);
    for (unsigned reg = 0; reg < bpf::kRegisterCount; ++reg) {
      const bpf::Value value = reference_[current.reference_step + 1].registers[reg];
      const auto expected = resolve(value);
      const std::optional<unsigned>& holder = registers_[reg];
      const Word held = holder ? machine_[current.end].registers[*holder] : 0;
      // A frame that is not placed can still be told from what is no stack at all.
      const bool may_be_right =
          !value.is_in_frame() || emulator::kStack.holds(held) || host::kPerCpu.holds(held);
      if (!holder || (expected ? held == *expected : may_be_right)) {
        taints_[reg].reset();
      } else if (done.output() == reg && inherited) {
        taints_[reg] = inherited;
      } else if (done.output() == reg || !taints_[reg]) {
        Culprit& taint = taints_[reg].emplace(current);
        taint.fault = Fault::wrong_register;
        taint.reg = reg;
        if (done.kind() == bpf::Kind::load_argument && done.dst == reg)
          taint = with_argument(taint, done.argument());
      }
    }
  }

  const TracePair& traces_;
  const FrameMap& frames_;
  const RegisterMap& registers_;
  const std::vector<bpf::Step>& reference_;
  const std::vector<emulator::Step>& machine_;
  Taints taints_;
  std::array<StoredArgument, bpf::kMaxStackArguments> arguments_;
  std::vector<Caller> callers_ = std::vector<Caller>(1);
};

}  // namespace

std::optional<Culprit> find_culprit(const TracePair& traces, const Divergence& divergence,
                                    const FrameMap& frames, const RegisterMap& registers) {
  return Lockstep(traces, frames, registers).find(divergence);
}

}  // namespace jitcheck::oracle
