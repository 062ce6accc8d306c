#include "triage/blame/rewrite_blame.hpp"

#include <algorithm>

#include "bpf/case/editing.hpp"
#include "bpf/case/printer.hpp"

namespace jitcheck::oracle {
namespace {

using Edit = host::RewriteLog::Edit;

// The lines that ask for a patch or a removal say more than those that carry it out.
const Site* author_of(const host::CallChain& chain, const host::HostedJit& jit) {
  return jit.innermost(chain, {"patch_insn", "remove_insns"});
}

std::span<const bpf::Step> steps_up_to(const Failure& failure, const bpf::Trace& trace) {
  return std::span(trace.steps)
      .first(std::min<std::size_t>(trace.steps.size(), failure.divergence.reference_step + 1));
}

// A jump that leaves the slots of its instruction must land where one of that instruction's
// successors starts. A rewrite might do otherwise and be right, so this only explains a failure.
class JumpSearch {
 public:
  JumpSearch(const CompiledCase& compiled, const host::HostedJit& jit, Failure& failure)
      : case_(*compiled.test_case), rewritten_(*compiled.rewritten), jit_(jit), failure_(failure) {}

  // Among the instructions that the reference has run up to the failure.
  bool run(const bpf::Trace& trace) {
    return std::ranges::any_of(steps_up_to(failure_, trace),
                               [&](const bpf::Step& step) { return blame_if_astray(step.at); });
  }

 private:
  bool blame_if_astray(bpf::Location at) {
    const bpf::LoweredFunction& lowered = rewritten_.lowered[at.program][at.function];
    const std::int64_t first = lowered.starts[at.index], end = lowered.starts[at.index + 1];
    const auto next = successors(case_.programs[at.program].functions[at.function], at.index);
    for (std::int64_t slot = first; slot < end; ++slot) {
      const auto distance = bpf::jump_distance(lowered.slots[slot]);
      const std::int64_t target = slot + 1 + distance.value_or(0);
      const auto is_start = [&](std::uint32_t index) {
        // What a rewrite puts before a function's first instruction is not run again.
        const auto later = std::ranges::upper_bound(lowered.starts, lowered.starts[index]);
        return target == lowered.starts[index] ||
               (lowered.starts[index] == 0 && later != lowered.starts.end() && target < *later);
      };
      if (!distance || (target >= first && target <= end) || std::ranges::any_of(next, is_start))
        continue;
      blame(at, rewritten_.first_slots[at.program][at.function] + slot);
      return true;
    }
    return false;
  }

  void blame(bpf::Location at, std::size_t slot) {
    failure_.cause = {Effect::wrong_jump_after_rewrites};
    failure_.origin = std::format("{}: {}", describe(case_, at), failure_.cause.effect);
    failure_.culprit = at;
    failure_.blames.clear();
    failure_.add_blame(
        author_of(rewritten_.verification.programs[at.program].log.maker_of(slot), jit_),
        "makes the jump");
    for (const Edit& edit : rewritten_.edits_of(at))
      failure_.add_blame(author_of(edit.chain, jit_),
                         edit.type == Edit::Type::patch ? "rewrites it" : "changes it");
    // Later rewrites, such as blinding, only pass the mistake on.
    const auto edits = rewritten_.edits_of(at);
    const auto patch = std::ranges::find(edits, Edit::Type::patch, &Edit::type);
    const Site* site = patch != edits.end() ? author_of(patch->chain, jit_) : nullptr;
    if (site != nullptr && !site->function.contains("blind")) failure_.cause.sites.insert(*site);
  }

  const bpf::Case& case_;
  const Rewritten& rewritten_;
  const host::HostedJit& jit_;
  Failure& failure_;
};

struct WrongRemoval {
  bpf::Location at;
  bool is_indirect_target = false;
};

// The first of these steps of the reference whose instruction the verifier has wrongly removed.
std::optional<WrongRemoval> wrongly_removed(std::span<const bpf::Step> steps,
                                            const CompiledCase& compiled) {
  const auto kind_at = [&](std::size_t step) {
    return instruction_at(*compiled.test_case, steps[step].at).kind();
  };
  for (std::size_t step = 1; step < steps.size(); ++step) {
    const bpf::Location at = steps[step].at;
    if (kind_at(step - 1) == bpf::Kind::indirect_jump && compiled.rewritten->slots_of(at).empty())
      return {{at, true}};
    if (compiled.rewritten->is_dead(at) &&
        !instruction_at(*compiled.test_case, at).form->names_instruction())
      return {{at}};
  }
  return std::nullopt;
}

// A tail call in a subprogram returns to that subprogram's caller. An analysis that does not follow
// this takes code for dead, and may then get the frame wrong before any of that code is due.
std::optional<WrongRemoval> removed_after_tail_call(const CompiledCase& compiled,
                                                    std::optional<bpf::Location> culprit) {
  // The code that is lost may be no more than one way of a jump.
  const auto is_decided = [&](const bpf::Step& step) {
    const bpf::Kind kind = instruction_at(*compiled.test_case, step.at).kind();
    if (step.at != culprit || (kind != bpf::Kind::branch && kind != bpf::Kind::jump)) return false;
    const auto slots = compiled.rewritten->slots_of(step.at);
    return slots.empty() || (kind == bpf::Kind::branch && slots.size() == 1 &&
                             slots[0].opcode == bpf::form_named("ja").opcode);
  };
  for (const bpf::Trace& trace : compiled.reference.traces) {
    const auto tail_call = std::ranges::find_if(trace.steps, [](const bpf::Step& step) {
      return step.tail_call == bpf::TailCallOutcome::taken && step.at.function != 0;
    });
    if (const auto removed = wrongly_removed({tail_call, trace.steps.end()}, compiled);
        removed && !removed->is_indirect_target)
      return removed;
    if (const auto jump = std::find_if(tail_call, trace.steps.end(), is_decided);
        jump != trace.steps.end())
      return {{jump->at}};
  }
  return std::nullopt;
}

}  // namespace

void blame_rewrites(Failure& failure, const CompiledCase& compiled, const host::HostedJit& jit) {
  const Rewritten& rewritten = *compiled.rewritten;
  const bool is_of_machine = failure.divergence.symptom == Divergence::Symptom::word;
  const bpf::Trace& trace = compiled.reference.traces[failure.divergence.input];
  if (!is_of_machine && JumpSearch(compiled, jit, failure).run(trace)) return;
  const auto after_tail_call =
      is_of_machine ? std::nullopt : removed_after_tail_call(compiled, failure.culprit);
  auto removed =
      is_of_machine ? std::nullopt : wrongly_removed(steps_up_to(failure, trace), compiled);
  if (after_tail_call && !(removed && removed->is_indirect_target)) removed = after_tail_call;
  if (removed) {
    failure = {.divergence = failure.divergence,
               .cause = {removed->is_indirect_target ? Effect::indirect_target_removed
                                                     : Effect::live_instruction_removed},
               .culprit = removed->at,
               .shown_at = failure.shown_at};
    failure.origin =
        std::format("{}: {}", describe(*compiled.test_case, removed->at), failure.cause.effect);
  }
  // No rewrite of an instruction is at fault for a register that other code of the JIT has set.
  // The count of tail calls is an exception: it falls short where a guard has skipped an earlier
  // one.
  const bool is_over_limit = failure.cause.effect == Effect::tail_call_over_limit;
  if (!failure.culprit ||
      (!is_over_limit && std::ranges::any_of(failure.blames, &Blame::is_earlier)))
    return;
  std::vector<Blame> of_jit = std::exchange(failure.blames, {});
  std::set<Site> causes;
  // Most stores only move a jump's target along with the code, so they come last.
  std::vector<Edit> edits = rewritten.edits_of(*failure.culprit), stores;
  const auto is_store = [](const Edit& each) { return each.type == Edit::Type::store; };
  std::ranges::copy_if(edits, std::back_inserter(stores), is_store);
  std::erase_if(edits, is_store);
  edits.append_range(stores);
  for (const Edit& edit : edits) {
    constexpr std::array kRoles{"rewrites it", "removes it", "changes it"};
    const Site* site = author_of(edit.chain, jit);
    failure.add_blame(site, kRoles[std::to_underlying(edit.type)]);
    // Blinding is on the direct way too, where the case passes.
    if (site != nullptr && edit.type != Edit::Type::store && !site->function.contains("blind"))
      causes.insert(*site);
  }
  const bpf::Location at = *failure.culprit;
  const std::size_t first = rewritten.first_slots[at.program][at.function] +
                            rewritten.lowered[at.program][at.function].starts[at.index];
  for (std::size_t slot = first; slot < first + rewritten.slots_of(at).size(); ++slot)
    failure.add_blame(
        author_of(rewritten.verification.programs[at.program].log.maker_of(slot), jit),
        "makes a part of its replacement");
  // The JIT's lines then depend on the operands, and would split one bug into many.
  if (!causes.empty() && !is_of_machine) {
    failure.cause = {.effect = is_over_limit ? Effect::tail_call_not_taken : failure.cause.effect,
                     .sites = causes,
                     .detail = failure.cause.detail};
  }
  // Then the analysis is at fault, whichever rewrite acts on it.
  if (after_tail_call && !removed->is_indirect_target)
    failure.cause = {failure.cause.effect, {}, Qualifier::after_subprogram_tail_call};
  failure.blames.insert(!causes.empty() ? failure.blames.end() : failure.blames.begin(),
                        of_jit.begin(), of_jit.end());
}

}  // namespace jitcheck::oracle
