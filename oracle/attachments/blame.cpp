#include "oracle/attachments/blame.hpp"

#include <algorithm>
#include <ranges>

namespace jitcheck::oracle {
namespace {

// The instructions that have moved or made the wrong value, latest first.
std::vector<Word> makers_of_value(const Flaw& flaw, emulator::CallEmulator& emulator) {
  constexpr arm64::RegisterSet kFrameRegisters =
      arm64::just(arm64::kStackPointer) | arm64::just(arm64::kFrameRegister);
  arm64::RegisterSet registers = flaw.in_register ? arm64::just(*flaw.in_register) : 0;
  Range memory = flaw.in_memory ? Range{*flaw.in_memory, sizeof(Word)} : Range{};
  std::vector<Word> makers;
  for (const auto& [pc, accessed] : std::views::reverse(emulator.instructions)) {
    if (pc == 0) {
      registers &= ~mask_of(arm64::kFirstCalleeSaved);
      continue;
    }
    const arm64::Effects effects = emulator.effects_at(pc);
    if (effects.stores && memory.overlaps(accessed.start, accessed.size) && accessed.size != 0) {
      memory = {};
      registers |= effects.reads & ~effects.address_reads;
    } else if ((effects.writes & registers) != 0) {
      registers =
          (registers & ~effects.writes) | (effects.loads ? 0 : effects.reads & ~kFrameRegisters);
      if (effects.loads) memory = accessed;
    } else {
      continue;
    }
    makers.push_back(pc);
  }
  return makers;
}

// Which line of emit_call() and its like makes a word depends on the addresses of the case.
Site deciding_line(const Blame& blame) {
  const auto is_deciding = [](const Site& site) { return !site.function.starts_with("emit"); };
  const auto caller = std::ranges::find_if(blame.callers, is_deciding);
  return is_deciding(blame.site) || caller == blame.callers.end() ? blame.site : *caller;
}

}  // namespace

Failure blame_flaw(const Flaw& flaw, const CallSetting& setting) {
  using Symptom = Divergence::Symptom;
  constexpr std::size_t kMostLines = 4;
  const bool is_of_value = flaw.in_register || flaw.in_memory;
  Failure failure{
      {.kind = flaw.kind,
       .symptom = flaw.kind == FindingKind::refusal
                      ? Symptom::compile
                      : (is_of_value ? Symptom::value : Symptom::state),
       .rule = flaw.rule,
       .message = flaw.message(),
       .pc = flaw.pc,
       .depends_on_size = flaw.depends_on_size,
       .expected = flaw.expected,
       .actual = flaw.actual,
       .kept_register = flaw.kind == FindingKind::abi ? flaw.in_register : std::nullopt,
       .evidence = flaw.patched ? Divergence::Evidence::race : Divergence::Evidence::run},
      "",
      {flaw.rule, {}, flaw.variety}};
  const host::HostedJit& jit = setting.jit;
  const auto add = [&](Word pc, const char* role) {
    const Site* site = jit.emitter_of(pc);
    if (site == nullptr || failure.blames.size() == kMostLines ||
        std::ranges::contains(failure.blames, *site, &Blame::site))
      return;
    failure.blames.push_back(
        {role, *site, jit.memory().word_at(pc), pc, jit.callers_of_emitter(pc)});
  };
  const auto is_in_trampoline = [&](Word pc) {
    return setting.kernel.attachments().trampolines.contains(
        jit.memory().allocation_holding(pc).start);
  };
  if (flaw.patched) add(*flaw.patched, "makes that write");
  for (const Word pc : makers_of_value(flaw, setting.emulator)) {
    if (is_in_trampoline(pc)) add(pc, "moves the wrong value");
  }
  // Where nothing has moved the value, or a program shows the flaw, the trampoline has led there.
  const auto& ran = setting.emulator.instructions;
  const auto last = std::ranges::find_if(std::views::reverse(ran), is_in_trampoline,
                                         &emulator::CallEmulator::Instruction::pc);
  if (is_in_trampoline(flaw.pc) || (!is_of_value && flaw.kind == FindingKind::illegal_code))
    add(flaw.pc, "shows it");
  if (failure.blames.empty() && flaw.pc != 0)
    add(last != ran.rend() ? last->pc : flaw.pc, "leads there");
  if (!failure.blames.empty() && !flaw.is_anywhere)
    failure.cause.sites.insert(deciding_line(failure.blames[0]));
  if (const Site* start =
          failure.blames.empty() ? jit.start_of("arch_prepare_bpf_trampoline") : nullptr)
    failure.blames.push_back({"makes the trampoline", *start});
  return failure;
}

}  // namespace jitcheck::oracle
