#include "oracle/execute/runner.hpp"

#include <algorithm>
#include <utility>

#include "bpf/case/environment.hpp"
#include "bpf/case/liveness.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/loader/to_kernel.hpp"

namespace jitcheck::oracle {

namespace {

bool is_of(const bpf::Slot& slot, bpf::Kind kind) {
  return std::ranges::any_of(bpf::all_forms(), [&](const bpf::Form& form) {
    return form.opcode == slot.opcode && form.kind == kind;
  });
}

bool has_short_distance(const bpf::Slot& slot) {
  return slot.off != 0 && (is_of(slot, bpf::Kind::branch) || is_of(slot, bpf::Kind::jump));
}

const char* jump_out_of_reach(std::span<const bpf::Slot> slots, const host::Image& image,
                              bool is_blinded) {
  constexpr std::int64_t kReach = 1 << 20;
  constexpr int kMostBlindedSlots = 4;  // for one
  // A JIT may check a distance while it still takes calls for their longest code.
  const std::uint8_t call = bpf::form_named("call_helper").opcode;
  const std::int64_t slack = 12 * std::ranges::count(slots, call, &bpf::Slot::opcode);
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if (!has_short_distance(slots[slot])) continue;
    if (is_blinded && !std::in_range<std::int16_t>(slots[slot].off * kMostBlindedSlots))
      return "blinding may put a jump's target out of its reach";
    const std::int64_t distance = as_signed(image.address_of_slot(slot + 1 + slots[slot].off) -
                                            (image.address_of_slot(slot + 1) - 4));
    if (is_of(slots[slot], bpf::Kind::branch) &&
        (distance < slack - kReach || distance >= kReach - slack))
      return "the JIT rightly refuses a conditional jump of over 1 MiB";
  }
  return nullptr;
}

// A kernel hands the context on to the next program, and the loader makes that the first region
// again. So it changes the meaning of a case whose tail call passes something else that is used.
bool tail_call_passes_own_value(const bpf::Case& test_case, const bpf::Reference& reference) {
  if (test_case.machine.program_type != bpf::ProgramType::none) return false;
  return std::ranges::any_of(reference.traces, [&](const bpf::Trace& trace) {
    return std::ranges::any_of(trace.events, [&](const bpf::Event& event) {
      if (event.type != bpf::Event::Type::tail_call ||
          (event.value.is_number() && event.value.bits == bpf::region_address(0)))
        return false;
      const bpf::Location callee = trace.frames[event.index];
      return callee.function == 0 &&
             bpf::includes(
                 bpf::Liveness(test_case, test_case.programs[callee.program]).before(0, 0), 1);
    });
  });
}

std::optional<Divergence> divergence_in(const StepsTaken& steps) {
  return steps.failure ? std::optional(steps.failure->divergence) : std::nullopt;
}

template <class Emulator, std::size_t kCount>
Emulator& emulator_for(Detail detail, std::array<std::optional<Emulator>, kCount>& all,
                       host::HostedJit& jit) {
  using Kind = emulator::Engine::Kind;
  constexpr std::array kKinds{Kind::concrete, Kind::unicorn, Kind::tracing};
  const auto index = static_cast<std::size_t>(detail);
  std::optional<Emulator>& made = all.at(index);
  return made ? *made : made.emplace(jit, kKinds[index]);
}

}  // namespace

void require_agreement(const bpf::Case& test_case, const std::optional<Divergence>& quick,
                       const std::optional<Divergence>& judged) {
  if (quick.has_value() == judged.has_value()) return;
  throw ToolError("Unicorn and jitcheck's own A64 semantics disagree. On only one of them, {}:\n{}",
                  (quick ? quick : judged).value().message, print_case(test_case));
}

CompiledCase Runner::prepare(const bpf::Case& test_case, const bpf::TreeFeatures& features,
                             Detail detail, std::uint32_t max_steps) {
  const bool traces = detail == Detail::steps;
  const bpf::RunLimits limits{max_steps, traces ? std::uint32_t{emulator::kMaxTracedSteps} : 0};
  CompiledCase compiled{.test_case = &test_case,
                        .reference = interpret(test_case, features, limits),
                        .is_quick = detail == Detail::quick};
  compiled.reason_to_skip = features.reason_to_skip(test_case);
  if (!compiled.reason_to_skip)
    compiled.reason_to_skip = features.reason_to_skip(compiled.reference.call_load);
  if (!compiled.reason_to_skip && test_case.needs_verifier())
    compiled.reason_to_skip = "only a verifier can compile it";
  if (compiled.reason_to_skip) return compiled;

  auto lowered = lower(test_case, compiled.reference.stack_depths, features);
  if (!lowered) {
    compiled.reason_to_skip = "the verifier's guards would put a jump's target out of reach";
    return compiled;
  }
  compiled.lowered = std::move(*lowered);
  auto compilation = jit_.compile(compiled.lowered, test_case.machine, traces);
  if (compilation.failure) {
    std::optional<RefusalSkip> skip;
    if (compilation.failure->type == host::JitFailure::Type::refusal)
      skip = excuse_for_refusal(compiled);
    compiled.jit_failure = std::move(skip ? compilation.leak_in_refusing : compilation.failure);
    compiled.is_rightly_refused = !compiled.jit_failure && skip && skip->is_justified;
    if (!compiled.jit_failure && skip) compiled.reason_to_skip = skip->reason;
  } else if (!compilation.is_out_of_memory) {
    compiled.code.emplace(test_case, compiled.lowered, std::move(compilation.images), jit_);
  }
  return compiled;
}

CompiledCase Runner::take_steps(const bpf::Case& test_case, const bpf::TreeFeatures& features,
                                host::Recording recording, bool is_quick) {
  check_form(test_case);
  CompiledCase compiled{.test_case = &test_case,
                        .reason_to_skip = features.reason_to_skip(test_case)};
  if (compiled.reason_to_skip) return compiled;
  auto& emulator = emulator_for(is_quick ? Detail::quick : Detail::events, call_emulators_, jit_);
  const StepsTaken& taken =
      compiled.steps.emplace(oracle::take_steps(test_case, jit_, emulator, recording));
  const bool has_given_up = emulator.has_given_up();
  if (is_quick && (takes_sample() || taken.failure || has_given_up)) {
    CompiledCase judged = take_steps(test_case, features, recording);
    if (!has_given_up)
      require_agreement(test_case, divergence_in(taken), divergence_in(judged.steps.value()));
    return judged;
  }
  compiled.is_quick = is_quick;
  if (!taken.failure) compiled.reason_to_skip = taken.reason_to_skip;
  compiled.is_rightly_refused = compiled.reason_to_skip.has_value();
  return compiled;
}

Rewritten Runner::verify(const bpf::Case& test_case, host::Recording recording) {
  Rewritten rewritten{loader::link(loader::to_kernel(loader::with_lines_by_index(test_case)))};
  for (const auto& [id, prototype] : test_case.kfuncs) {
    if (rewritten.loadable.callees.contains(id) &&
        !std::ranges::contains(bpf::loadable_prototypes(), prototype))
      throw bpf::Inexpressible("the hosted kernel has no kfunc of the type {}",
                               print_prototype(prototype));
  }
  // The emulator fills the regions, for each input.
  rewritten.loadable.is_run = false;
  std::map<std::uint32_t, Word> callees;
  for (const auto& [id, callee] : rewritten.loadable.callees)
    callees[id] = helper_address(test_case, id);
  rewritten.verification = jit_.verify(rewritten.loadable, callees, recording);
  return rewritten;
}

CompiledCase Runner::prepare_verified(const bpf::Case& test_case, const bpf::TreeFeatures& features,
                                      Detail detail, std::uint32_t max_steps) {
  using End = host::Verification::End;
  const bool traces = detail == Detail::steps;
  check_form(test_case);
  CompiledCase compiled{.test_case = &test_case,
                        .reason_to_skip = features.reason_to_skip(test_case),
                        .is_quick = detail == Detail::quick};
  try {
    if (!compiled.reason_to_skip)
      compiled.rewritten =
          verify(test_case, traces ? host::Recording::lines : host::Recording::nothing);
  } catch (const bpf::Inexpressible& reason) {
    compiled.reason_to_skip = std::format("no verifier can be given it: {}", reason.what());
  }
  bpf::RunLimits limits{max_steps, traces ? std::uint32_t{emulator::kMaxTracedSteps} : 0};
  if (!compiled.rewritten) {
    compiled.reference = interpret(test_case, features, limits);
    return compiled;
  }
  Rewritten& rewritten = *compiled.rewritten;
  const host::Verification& verification = rewritten.verification;
  const auto trouble = verification.end == End::loaded ? rewritten.relate(test_case) : std::nullopt;
  const bool is_comparable = verification.end == End::loaded && !trouble;
  if (trouble || verification.end == End::rejected || verification.end == End::unknown)
    jit_.forget_coverage();
  if (is_comparable) limits.fates = &rewritten.fates;
  compiled.reference = interpret(test_case, features, limits);
  compiled.jit_failure = verification.failure;
  compiled.is_rightly_refused = verification.end == End::excused;
  if (!is_comparable) {
    const std::string& reason = trouble ? *trouble : verification.reason;
    if (!reason.empty() && !compiled.jit_failure)
      compiled.reason_to_skip =
          (verification.end == End::rejected ? "the verifier rejects it: " : "") + reason;
    return compiled;
  }
  if (tail_call_passes_own_value(test_case, compiled.reference)) {
    jit_.forget_coverage();
    compiled.reason_to_skip = "no verifier can be given it: a tail call passes its own value in r1";
    return compiled;
  }
  for_each_function(test_case, [&](const bpf::Function&, bpf::Location at) {
    bpf::LoweredFunction& function = rewritten.lowered[at.program][at.function];
    function.stack_depth =
        compiled.reference.stack_depths[at.program][at.function] + function.hidden_stack;
  });
  compiled.code.emplace(test_case, rewritten.lowered, std::move(rewritten.images), jit_,
                        verification.callees);
  return compiled;
}

// A JIT may refuse a branch that is too long. A refused program has no code to measure, so this
// compiles a copy with all branch offsets zero.
std::optional<Runner::RefusalSkip> Runner::excuse_for_refusal(const CompiledCase& compiled) {
  auto shortened = compiled.lowered;
  for (bpf::LoweredProgram& program : shortened) {
    for (bpf::LoweredFunction& function : program) {
      for (bpf::Slot& slot : function.slots)
        slot.off = has_short_distance(slot) ? std::int16_t{0} : slot.off;
    }
  }
  bpf::Machine machine = compiled.test_case->machine;
  machine.failing_allocation = 0;
  const auto compilation = jit_.compile(shortened, machine, false);
  if (!compilation.has_images) {
    if (compilation.failure && compilation.failure->type != host::JitFailure::Type::refusal)
      return RefusalSkip{"the JIT refuses it, and another fault hides whether that is right",
                         false};
    return std::nullopt;
  }
  for (std::size_t program = 0; program < shortened.size(); ++program) {
    for (std::size_t function = 0; function < shortened[program].size(); ++function) {
      if (const char* reason =
              jump_out_of_reach(compiled.lowered[program][function].slots,
                                compilation.images[program][function], machine.blinding))
        return RefusalSkip{reason, true};
    }
  }
  return std::nullopt;
}

emulator::Emulator& Runner::load(const CompiledCase& compiled, Detail detail) {
  if (!compiled.code) throw ToolError("there is no code to load");
  emulator::Emulator& emulator = emulator_for(detail, emulators_, jit_);
  emulator.load(*compiled.test_case, *compiled.code);
  return emulator;
}

}  // namespace jitcheck::oracle
