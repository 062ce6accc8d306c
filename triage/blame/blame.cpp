#include "triage/blame/blame.hpp"

#include <algorithm>
#include <map>

#include "arm64/disassembly.hpp"
#include "bpf/case/printer.hpp"
#include "oracle/compare/faults.hpp"
#include "triage/blame/lockstep.hpp"
#include "triage/blame/slice.hpp"

namespace jitcheck::oracle {
namespace {

using Symptom = Divergence::Symptom;

// x18 is the kernel's own, and x29 holds the frame record.
constexpr arm64::RegisterSet kCalleeSaved =
    mask_of(arm64::kFrameRegister) & ~mask_of(arm64::kFirstCalleeSaved + 1);

arm64::RegisterSet as_set(const RegisterMap& registers) {
  arm64::RegisterSet set = 0;
  for (const auto& reg : registers) set |= reg ? arm64::just(*reg) : 0;
  return set;
}

// Returns the effect of wrong control flow at a step where the reference has that `outcome`.
Effect get_control_flow_effect(bpf::TailCallOutcome outcome) {
  switch (outcome) {
    case bpf::TailCallOutcome::taken: return Effect::tail_call_not_taken;
    case bpf::TailCallOutcome::bad_index: return Effect::tail_call_with_bad_index;
    case bpf::TailCallOutcome::over_limit: return Effect::tail_call_over_limit;
    case bpf::TailCallOutcome::empty_slot: return Effect::tail_call_to_empty_slot;
    default: return Effect::wrong_control_flow;
  }
}

class Blamer {
 public:
  Blamer(const TracePair& traces, const Divergence& divergence, const FrameMap& frames,
         const RegisterMap& registers, const host::HostedJit& jit)
      : traces_(traces),
        frames_(frames),
        registers_(registers),
        jit_(jit),
        steps_(traces.execution.steps),
        slicer_(steps_, traces.code, as_set(registers)),
        failure_{divergence} {}

  Failure run() && {
    if (failure_.divergence.reference_step < traces_.trace().steps.size())
      failure_.shown_at = traces_.trace().steps[failure_.divergence.reference_step].at;
    if (blame_unset_frame_pointer()) return std::move(failure_);
    const Divergence& divergence = failure_.divergence;
    const bool is_direct =
        divergence.symptom == Symptom::word || divergence.symptom == Symptom::state;
    const auto culprit =
        is_direct ? std::nullopt : find_culprit(traces_, divergence, frames_, registers_);
    if (culprit) failure_.culprit = step_of(*culprit).at;
    if (!culprit) {
      if (const emulator::Origin* origin = traces_.code.body_origin_of(divergence.pc);
          origin != nullptr && divergence.symptom == Symptom::word)
        failure_.culprit = origin->at;
      failure_.cause.effect = divergence.rule.empty() ? Effect::divergence : divergence.rule;
      if (divergence.kept_register) blame_kept_register(*divergence.kept_register);
      // Broken state shows at whichever code first uses it, so that code's line is no part of the
      // cause.
      add_word(divergence.pc, "shows it",
               divergence.symptom != Symptom::state && !divergence.is_anywhere);
    } else if (blame_timer(*culprit)) {
      return std::move(failure_);
    } else if (const emulator::Event* access = skipped_access(*culprit)) {
      blame_fault_entry(*culprit, *access);
    } else if (culprit->fault == Culprit::Fault::wrong_register) {
      blame_register(*culprit);
    } else if (culprit->fault == Culprit::Fault::wrong_way) {
      blame_control(*culprit);
    } else {
      blame_deed(*culprit);
    }
    return std::move(failure_);
  }

 private:
  void add_word(Word pc, const char* role, bool is_cause = true) {
    const Site* site = jit_.emitter_of(pc);
    if (site == nullptr) return;
    // The line that builds a constant depends on the constant's bits, so including it would split
    // one bug into many.
    const bool is_move_wide = arm64::is_move_wide(traces_.code.word_at(pc));
    if (is_cause)
      failure_.cause.sites.insert(is_move_wide ? Site{site->file, 0, site->function} : *site);
    if (!std::ranges::contains(failure_.blames, *site, &Blame::site)) {
      failure_.blames.push_back(
          {role, *site, traces_.code.word_at(pc), pc, jit_.callers_of_emitter(pc)});
    }
  }

  void add_steps(const StepSet& steps, const char* role, bool is_cause = true) {
    for (const std::size_t step : steps) add_word(steps_[step].pc, role, is_cause);
  }

  void add_earlier(const Slice& slice, const char* role) {
    add_steps(slice.earlier, role);
    for (Blame& blame : failure_.blames) blame.is_earlier = true;
  }

  // With no step to single out, something is missing from the instruction's code as a whole.
  void add_slice(const Slice& slice, const Culprit& culprit, const char* role) {
    add_earlier(slice, "sets a register that it uses");
    if (culprit.argument) {
      for (std::size_t step = culprit.argument->first; step < culprit.argument->end; ++step)
        add_word(steps_[step].pc, "stores the argument");
    }
    add_steps(slice.within, role);
    for (std::size_t step = culprit.first; slice.within.empty() && step < culprit.end; ++step) {
      add_word(steps_[step].pc, "is part of its code");
    }
    if (failure_.cause.sites.empty()) {
      failure_.cause.detail = Message(
          Qualifier::no_code, instruction_at(traces_.test_case(), step_of(culprit).at).form->name);
    }
  }

  [[nodiscard]] const bpf::Step& step_of(const Culprit& culprit) const {
    return traces_.trace().steps[culprit.reference_step];
  }

  // Whatever goes wrong after a function has used its caller's r10 goes back to that.
  bool blame_unset_frame_pointer() {
    // A wrong r10 neither spoils a word of code nor keeps a register from being restored.
    const Divergence& divergence = failure_.divergence;
    if (!registers_[bpf::kFramePointer] || divergence.kept_register || divergence.is_word_illegal)
      return false;
    struct Entered {
      Word prologue_end = 0;
      arm64::RegisterSet unset = 0;
    };
    std::map<Word, Entered> functions;  // by entry
    for (std::size_t step = 0; step < steps_.size() && step <= failure_.divergence.machine_step;
         ++step) {
      const Word pc = steps_[step].pc;
      const emulator::Origin* origin = traces_.code.origin_of(pc);
      if (origin == nullptr) continue;
      const Word entry = traces_.code.image_of(origin->at).entry;
      Entered& entered = functions[entry];
      if (pc == entry) entered = {pc, kCalleeSaved};
      if ((stands_for_r10(step, *origin) & entered.unset) != 0) {
        const bpf::Function& function =
            traces_.test_case().programs[origin->at.program].functions[origin->at.function];
        failure_.cause.effect = function.is_exception_callback
                                    ? Effect::frame_pointer_unset_in_callback
                                    : Effect::frame_pointer_unset;
        failure_.origin = failure_.cause.effect.text;
        add_word(entered.prologue_end, "ends a prologue that does not set r10", false);
        add_word(pc, "uses r10", false);
        return true;
      }
      if (pc < traces_.code.image_of(origin->at).address_of_slot(0)) entered.prologue_end = pc;
      entered.unset &= ~slicer_.effects(step).writes;
    }
    return false;
  }

  // Each register has bugs of its own. So has one that the code leaves as the kernel has changed
  // it.
  void blame_kept_register(unsigned reg) {
    const std::size_t end =
        std::min<std::size_t>(failure_.divergence.machine_step + 1, steps_.size());
    std::size_t step = 0;
    while (step + 1 < end && ((slicer_.effects(step).writes & arm64::just(reg)) == 0 ||
                              steps_[step + 1].registers[reg] == steps_[step].registers[reg]))
      ++step;
    const bool is_written = step + 1 < end;
    const std::string name = arm64::register_name(reg);
    failure_.cause.variety =
        is_written ? Message::make_verbatim(name) : Message(Qualifier::unwritten_register, name);
    if (is_written && reg < arm64::kFrameRegister)
      add_word(steps_[step].pc, "first changes it", false);
  }

  // The registers that a step takes for r10, or for an address made from it.
  [[nodiscard]] arm64::RegisterSet stands_for_r10(std::size_t step,
                                                  const emulator::Origin& origin) const {
    const arm64::RegisterSet holder = arm64::just(*registers_[bpf::kFramePointer]);
    const arm64::Effects& done = slicer_.effects(step);
    if (origin.part == emulator::Origin::Part::epilogue) return 0;
    if (origin.part == emulator::Origin::Part::prologue) {
      // A loader or the verifier may have put instructions of its own before the case's first.
      const bool is_added = steps_[step].pc >= traces_.code.image_of(origin.at).address_of_slot(0);
      return (done.stores ? done.address_reads : 0) | (is_added ? done.reads & holder : 0);
    }
    const bpf::Instruction& instruction = instruction_at(traces_.test_case(), origin.at);
    // The kernel's timer for may_goto reads r10 too.
    if (instruction.kind() == bpf::Kind::may_goto)
      return done.address_reads | (done.writes == arm64::just(arm64::kLinkRegister) ? holder : 0);
    const bool is_on_stack =
        instruction.form->accesses_memory() && instruction.base() == bpf::kFramePointer;
    return (done.reads & holder) | (is_on_stack ? done.address_reads : 0);
  }

  // The last call of the timer in these steps that leaves the register changed.
  [[nodiscard]] std::optional<std::size_t> timer_changing(unsigned reg, std::size_t first,
                                                          std::size_t end) const {
    std::optional<std::size_t> found;
    for (std::size_t call = first; call + 1 < end; ++call) {
      if (!bpf::kAssemblyText.holds(steps_[call + 1].pc) ||
          traces_.code.origin_of(steps_[call].pc) == nullptr)
        continue;
      std::size_t back = call + 1;
      while (back < steps_.size() && bpf::kHelperArea.holds(steps_[back].pc)) ++back;
      if (back < steps_.size() && steps_[back].registers[reg] != steps_[call].registers[reg])
        found = call;
    }
    return found;
  }

  // The timer's assembly and the JIT disagree, so no line of the JIT alone is the cause.
  bool blame_timer(const Culprit& culprit) {
    const auto& argument = culprit.argument;
    const unsigned reg =
        argument ? bpf::kRegisterArguments + argument->index : registers_[culprit.reg].value_or(0);
    if (argument ? reg >= arm64::kArgumentRegisters
                 : culprit.fault != Culprit::Fault::wrong_register)
      return false;
    const auto call = timer_changing(reg, argument ? argument->end : culprit.first, culprit.end);
    if (!call) return false;
    failure_.culprit = traces_.code.origin_of(steps_[*call].pc)->at;
    failure_.origin = std::format("{} calls the timer, which overwrites x{}",
                                  describe(traces_.test_case(), *failure_.culprit), reg);
    add_word(steps_[*call].pc, "calls the timer", false);
    failure_.cause.effect =
        argument ? Effect::timer_clobbers_stack_argument : Effect::timer_clobbers_register;
    return true;
  }

  // One that went to the right address, so that what is wrong came after its fault.
  [[nodiscard]] const emulator::Event* skipped_access(const Culprit& culprit) const {
    if (culprit.fault == Culprit::Fault::diverges &&
        failure_.divergence.symptom == Symptom::address)
      return nullptr;
    const auto found =
        std::ranges::find_if(traces_.execution.events, [&](const emulator::Event& event) {
          return event.is_skipped && event.step >= culprit.first && event.step < culprit.end;
        });
    return found == traces_.execution.events.end() ? nullptr : &*found;
  }

  void blame_fault_entry(const Culprit& culprit, const emulator::Event& access) {
    const bpf::Location at = step_of(culprit).at;
    const bpf::Form& form = *instruction_at(traces_.test_case(), at).form;
    failure_.cause.effect = Message(culprit.fault == Culprit::Fault::wrong_register
                                        ? Effect::wrong_register_after_fault
                                        : Effect::wrong_control_flow_after_fault,
                                    sort_of_access(form));
    failure_.origin =
        std::format("{}: {}", describe(traces_.test_case(), at), failure_.cause.effect);
    blame_table_entry(failure_, access.value, jit_);
    add_word(access.pc, "faults", false);
  }

  void blame_register(const Culprit& culprit) {
    const unsigned holder = registers_[culprit.reg].value_or(0);
    failure_.cause.effect = Effect::wrong_value;
    failure_.origin = std::format(
        "{} leaves r{} = {}, not {}", describe(traces_.test_case(), step_of(culprit).at),
        culprit.reg, frames_.describe(steps_[culprit.end].registers[holder]),
        frames_.describe(traces_.trace().steps[culprit.reference_step + 1].registers[culprit.reg]));
    Slice slice;
    slicer_.add(slice, culprit.first, culprit.end, arm64::just(holder));

    add_slice(slice, culprit, "computes the value");
  }

  // The step at which a BPF branch goes neither of its two ways.
  [[nodiscard]] std::optional<std::size_t> stray_branch(const Culprit& culprit) const {
    const bpf::Location at = step_of(culprit).at;
    const bpf::Instruction& instruction = instruction_at(traces_.test_case(), at);
    if (instruction.kind() != bpf::Kind::branch) return std::nullopt;
    const Range code = traces_.code.code_of(at);
    const Word target = traces_.code.code_of({at.program, at.function, instruction.target}).start;
    for (std::size_t step = culprit.first; step < culprit.end; ++step) {
      const Word next = step + 1 < steps_.size() ? steps_[step + 1].pc : 0;
      if (code.holds(next)) continue;
      if (next == code.end() || next == target ||
          slicer_.effects(step).branch == arm64::Branch::none)
        break;
      return step;
    }
    return std::nullopt;
  }

  void blame_control(const Culprit& culprit) {
    const auto stray = stray_branch(culprit);
    failure_.cause.effect =
        stray ? Effect::wrong_branch_target : get_control_flow_effect(step_of(culprit).tail_call);
    failure_.origin =
        std::format("{} is where {}", describe(traces_.test_case(), step_of(culprit).at),
                    failure_.cause.effect);
    // The comparison only chooses between the two right targets, so it is not blamed for a third.
    if (stray) return add_word(steps_[*stray].pc, "goes astray");
    // One line emits the branches for all conditions.
    const bpf::Form& form = *instruction_at(traces_.test_case(), step_of(culprit).at).form;
    if (form.kind == bpf::Kind::branch)
      failure_.cause.variety = Message::make_verbatim(form_for(form.op, 64, true).name);
    Slice slice;
    for (std::size_t step = culprit.first; step < culprit.end; ++step) {
      if (slicer_.effects(step).branch == arm64::Branch::none) continue;
      slice.within.insert(step);
      slicer_.add(slice, culprit.first, step, slicer_.effects(step).reads);
    }
    add_slice(slice, culprit, "decides the way");
  }

  void blame_deed(const Culprit& culprit) {
    const std::size_t step = failure_.divergence.machine_step;
    const bool is_access = step >= culprit.first && step < culprit.end &&
                           (slicer_.effects(step).loads || slicer_.effects(step).stores);
    if (is_access && failure_.divergence.symptom != Symptom::value)
      return blame_address(culprit, step);
    failure_.cause.effect = failure_.divergence.symptom == Symptom::value
                                ? Effect::wrong_value
                                : Effect::missing_operation;
    Slice slice;
    if (is_access) {
      slice.within.insert(step);
      slicer_.add(slice, culprit.first, step, slicer_.effects(step).reads);
    } else if (const auto reg = failure_.divergence.argument;
               reg && *reg < arm64::kArgumentRegisters) {
      slicer_.add(slice, culprit.first, std::min(step + 1, culprit.end), arm64::just(*reg));
    } else if (instruction_at(traces_.test_case(), step_of(culprit).at).kind() == bpf::Kind::exit) {
      slicer_.add(slice, culprit.first, culprit.end, arm64::just(0));
    }
    add_slice(slice, culprit, "computes the value");
  }

  // Many lines emit accesses. When the address register was spoiled, the line that spoiled it is
  // the cause, whichever access shows it.
  void blame_address(const Culprit& culprit, std::size_t access) {
    failure_.cause.effect = Effect::wrong_address;
    const arm64::RegisterSet address = slicer_.effects(access).address_reads;
    Slice slice;
    slicer_.add(slice, culprit.first, access, address);
    // Only a callee-saved register can rightly be set outside the instruction that uses it.
    std::erase_if(slice.earlier, [&](std::size_t step) {
      return (slicer_.effects(step).writes & kCalleeSaved) == 0;
    });
    const bool is_stale =
        !slice.earlier.empty() && *slice.earlier.begin() < culprit.function_entered;
    const bool is_clobbered = std::ranges::any_of(slice.within, [&](std::size_t step) {
      return (slicer_.effects(step).writes & address & as_set(registers_)) != 0;
    });
    add_earlier(slice, is_stale ? "set its base register, for another program or function"
                                : "sets its base register");
    add_steps(slice.within, is_clobbered ? "overwrites the address" : "computes the address",
              !is_stale);
    add_word(steps_[access].pc, "makes the access", !is_stale && !is_clobbered);
  }

  const TracePair& traces_;
  const FrameMap& frames_;
  const RegisterMap& registers_;
  const host::HostedJit& jit_;
  const std::vector<emulator::Step>& steps_;
  Slicer slicer_;
  Failure failure_;
};

}  // namespace

Failure blame(const TracePair& traces, const Divergence& divergence, const FrameMap& frames,
              const RegisterMap& registers, const host::HostedJit& jit) {
  return Blamer(traces, divergence, frames, registers, jit).run();
}

}  // namespace jitcheck::oracle
