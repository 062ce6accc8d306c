#include "triage/triage.hpp"

#include <algorithm>
#include <utility>

#include "bpf/reference/verifier/forecast.hpp"
#include "bpf/reference/verifier/mend.hpp"
#include "oracle/compare/drift.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/minimize/minimizer.hpp"
#include "triage/presence.hpp"

namespace jitcheck::triage {
namespace {

// Bounded by work and not by time, so that a run repeats exactly.

constexpr std::size_t kMaxMinimizingWork = 50'000'000;  // in steps, over all attempts
constexpr std::size_t kStepsPerSlot = 100;              // what compiling and translating one costs

bool is_crash_or_refusal(std::string_view signature) {
  return oracle::signature_has_kind(signature, FindingKind::crash) ||
         oracle::signature_has_kind(signature, FindingKind::refusal);
}

// Any change that makes code longer or shorter moves such a bug from some cases to others: the
// alignment of what follows the last instruction, or the reach of a branch in a huge program.
bool depends_on_code_size(const bpf::Case& test_case, const oracle::Failure& failure) {
  constexpr std::size_t kHugeCaseSlots = 8000;
  const bool is_outside_body = !failure.culprit &&
                               failure.divergence.symptom == oracle::Divergence::Symptom::word &&
                               !failure.divergence.is_word_illegal;
  return failure.divergence.depends_on_size || is_outside_body ||
         test_case.slot_count() > kHugeCaseSlots;
}

}  // namespace

bool Finding::explains(const oracle::Cause& cause) const {
  return std::ranges::any_of(causes,
                             [&](const oracle::Cause& each) { return each.explains(cause); });
}

bpf::Case Triage::as_at_base(bpf::Case test_case, const oracle::Divergence& divergence) const {
  renumber_failure(test_case, *base_,
                   [&](const oracle::Divergence& each) { return each.is_like(divergence); });
  return test_case;
}

void Triage::try_baseline(const oracle::Divergence& met) {
  for (bpf::Case& test_case : std::exchange(untried_, {})) {
    // Cases in which the JIT itself crashes or refuses are often huge, and cannot explain wrong
    // code. They are run only when needed.
    // Nor can those with attachments explain wrong code in a program, and they need the verifier.
    const bool is_needed = met.symptom == oracle::Divergence::Symptom::compile
                               ? met.is_through_verifier || !test_case.attachments
                               : !is_crash_or_refusal(test_case.fails) &&
                                     (met.is_of_attachments || !test_case.attachments);
    if (!is_needed) {
      untried_.push_back(std::move(test_case));
      continue;
    }
    const auto is_recorded = [&](const oracle::Divergence& each) {
      return test_case.fails.empty() || each.signature() == test_case.fails;
    };
    renumber_failure(test_case, tree_, is_recorded);
    auto divergence = divergence_like(test_case, tree_, is_recorded);
    // A new bug that needs some hardening hides the known one only with that, and so fuzzing still
    // meets it.
    if (divergence && !is_recorded(*divergence) && !test_case.machine.options &&
        !test_case.fixed_by.empty()) {
      test_case.machine.options = 0;
      divergence = divergence_like(test_case, tree_, is_recorded);
    }
    // A new bug may break this case too, and must not pass for the one that it stands for.
    if (!divergence || !is_recorded(*divergence)) continue;
    oracle::Failure failure = diagnose(tree_, test_case, *divergence);
    const auto at_base = base_ != nullptr
                             ? examine(*base_, as_at_base(test_case, failure.divergence))
                             : std::nullopt;
    const bool is_of_change =
        base_ != nullptr && !at_base && !base_->prepare(test_case).is_untested();
    // A kernel bug that the base had fixed, and the change brings back, is new.
    if (is_of_change && !test_case.fixed_by.empty()) continue;
    bool has_moved = at_base && at_base->id() != failure.id();
    Finding known{{test_case, std::move(failure)}, Novelty::in_baseline};
    for (const FailingCase& relative : find_variants(known, tree_)) {
      const auto before = at_base && relative.test_case != test_case
                              ? examine(*base_, relative.test_case)
                              : at_base;
      if (!at_base || before) known.causes.push_back(relative.failure.cause);
      has_moved = has_moved || (before && before->id() != relative.failure.id());
    }
    known.causes.push_back(known.failure.cause);
    baseline_.push_back({std::move(known), has_moved, is_of_change});
  }
}

const Triage::Known* Triage::in_baseline(const oracle::Failure& failure) const {
  const auto found = std::ranges::find_if(baseline_, [&](const Known& each) {
    // A known bug of the JIT may show only with the values that a real load leaves in registers.
    return each.finding.explains(failure.cause) ||
           (failure.cause_in_jit && each.finding.explains(*failure.cause_in_jit));
  });
  return found != baseline_.end() ? &*found : nullptr;
}

const bpf::Case* Triage::known_to_refute(const std::string& rule) {
  try_baseline({});
  const auto found = std::ranges::find_if(
      baseline_, [&](const Known& each) { return each.finding.test_case.refutes == rule; });
  return found != baseline_.end() ? &found->finding.test_case : nullptr;
}

Finding* Triage::earlier_than(const Finding& finding) {
  const auto found = std::ranges::find_if(findings_, [&](const Finding& each) {
    // A wrong branch leads into an endless loop only in some cases. A hang gives way to a failure
    // that ends, so that the id does not depend on which was met first.
    const bool yields = each.failure.divergence.kind == FindingKind::hang &&
                        finding.failure.divergence.kind != FindingKind::hang &&
                        each.novelty != Novelty::in_baseline;
    return !yields && (each.is_new() || each.novelty == finding.novelty) &&
           std::ranges::any_of(finding.causes,
                               [&](const oracle::Cause& cause) { return each.explains(cause); });
  });
  return found != findings_.end() ? &*found : nullptr;
}

Novelty Triage::novelty_of(const bpf::Case& test_case, const oracle::Failure& failure) {
  const Known* known = in_baseline(failure);
  if (base_ == nullptr) return known != nullptr ? Novelty::in_baseline : Novelty::is_new;
  const bool is_accepted_with_change = std::ranges::any_of(baseline_, [&](const Known& each) {
    return each.is_of_change && each.finding.explains(failure.cause);
  });
  if (is_accepted_with_change ||
      (known != nullptr && !known->has_moved && depends_on_code_size(test_case, failure)))
    return Novelty::in_baseline;
  const bpf::Case for_base = as_at_base(test_case, failure.divergence);
  const oracle::CompiledCase compiled = base_->prepare(for_base);
  const auto at_base = base_->check(compiled);
  if (known != nullptr)
    return at_base || compiled.is_untested() ? Novelty::in_baseline : Novelty::is_new;
  return at_base && at_base->is_like(failure.divergence) ? Novelty::fails_at_base : Novelty::is_new;
}

// How far a case is from one that a real kernel can load and judge.
unsigned Triage::unfitness(const bpf::Case& test_case) const {
  check_form(test_case);
  if (test_case.attachments) return 0;
  const std::optional<bool> accepts = tree_.ask_verifier(test_case, false).accepts;
  const bpf::Forecast forecast = forecast_verifier(test_case);
  // The verifier cannot be asked about a case with a part that only the kernel makes.
  const unsigned rank = accepts ? (*accepts ? 0 : 3) : (forecast.rejection ? 2 : 1);
  return (2 * rank) + (forecast.leak ? 1 : 0);
}

void Triage::label(Finding& finding) const {
  // A case that relies on the options of this run must say so.
  const host::Build& build = tree_.jit().build();
  std::optional<bpf::KernelOptions>& options = finding.test_case.machine.options;
  if (!options && build.options_for({}) != bpf::kDefaultOptions) options = build.options_for({});
  finding.test_case.fails = finding.failure.divergence.signature();
}

Finding Triage::classify(const bpf::Case& test_case, const oracle::Failure& failure) {
  try_baseline(failure.divergence);
  Finding finding{{test_case, failure}, novelty_of(test_case, failure), {failure.cause}};
  // What the case says of itself need not hold for this failure.
  const bool is_in_baseline = finding.novelty == Novelty::in_baseline;
  finding.test_case.note = is_in_baseline ? in_baseline(failure)->finding.test_case.note : "";
  finding.test_case.fixed_by =
      is_in_baseline ? in_baseline(failure)->finding.test_case.fixed_by : "";
  finding.test_case.refutes.clear();
  label(finding);
  return finding;
}

void Triage::minimize(Finding& finding, const Effort& effort) {
  std::uint32_t steps = 0;
  for (const bpf::Trace& trace : tree_.prepare(finding.test_case).reference.traces)
    steps += trace.step_count;
  std::size_t work = 0;
  unsigned worst = unfitness(finding.test_case);
  const StillFails still_fails = [&](const bpf::Case& candidate) {
    work += (candidate.size() * kStepsPerSlot) +
            std::min<std::size_t>(steps, candidate.slot_count() * kStepsPerSlot);
    const unsigned rank = unfitness(candidate);
    if (rank > worst) return false;
    auto failure = examine(tree_, candidate, (2 * steps) + 100);
    if (!failure || failure->divergence.kind != finding.failure.divergence.kind ||
        !failure->cause.explains(finding.failure.cause) ||
        novelty_of(candidate, *failure) != finding.novelty) {
      return false;
    }
    worst = rank;
    static_cast<FailingCase&>(finding) = {candidate, std::move(*failure)};
    label(finding);
    if (effort.on_progress) effort.on_progress(finding);
    return true;
  };
  const auto should_stop = [&] {
    return (effort.is_bounded && work > kMaxMinimizingWork) ||
           (effort.should_stop && effort.should_stop());
  };
  triage::minimize(finding.test_case, still_fails, should_stop);
  if (finding.test_case.attachments) return;
  const auto advanced = with_memory_at(finding.test_case, tree_.layout().features,
                                       finding.failure.divergence.reference_step);
  if (advanced && !should_stop() && still_fails(*advanced))
    triage::minimize(*advanced, still_fails, should_stop);
  if (worst == 0 || should_stop()) return;
  const auto mended = mend_keeping(
      bpf::Case(finding.test_case), tree_.layout().features,
      [&](const bpf::Case& each) { return unfitness(each) < worst && still_fails(each); });
  if (mended) triage::minimize(*mended, still_fails, should_stop);
}

// These variants have one cause. The first in the table of forms becomes the finding, so that its
// id does not depend on which one fuzzing met.
void Triage::add_variants(Finding& finding) {
  std::vector<FailingCase> variants = find_variants(finding, tree_);
  std::erase_if(variants, [&](const FailingCase& each) {
    return novelty_of(each.test_case, each.failure) != finding.novelty;
  });
  for (const FailingCase& relative : variants) finding.causes.push_back(relative.failure.cause);
  const auto first = std::ranges::find_if(variants, [&](const FailingCase& each) {
    return unfitness(each.test_case) <= unfitness(finding.test_case);
  });
  if (first != variants.end()) static_cast<FailingCase&>(finding) = std::move(*first);
}

Triage::Added Triage::add(const bpf::Case& test_case, const oracle::Failure& failure,
                          bool minimizes) {
  Finding finding = classify(test_case, failure);
  const bool is_in_baseline = finding.novelty == Novelty::in_baseline;
  if (is_in_baseline) finding = in_baseline(failure)->finding;
  if (const Finding* earlier = earlier_than(finding)) return {*earlier};
  if (!is_in_baseline) {
    const auto explains = [&](const Finding& each) { return each.explains(failure.cause); };
    if (const auto known = std::ranges::find_if(drifts_, explains); known != drifts_.end())
      return {*known};
    if (minimizes) minimize(finding, {});
    add_variants(finding);
    finding.drift = drift_behind(finding.test_case, finding.failure, tree_);
    if (finding.drift) return {drifts_.emplace_back(std::move(finding)), true};
  }
  if (Finding* earlier = earlier_than(finding)) {
    if (earlier->novelty == finding.novelty) earlier->causes.append_range(finding.causes);
    return {*earlier};
  }
  label(finding);
  finding.verifier = tree_.ask_verifier(finding.test_case);
  std::erase_if(findings_, [&](const Finding& each) {
    const bool is_superseded =
        each.novelty == finding.novelty && finding.explains(each.failure.cause);
    return is_superseded || (each.failure.id() == finding.failure.id() && !each.is_new());
  });
  return {findings_.emplace_back(std::move(finding)), true};
}

}  // namespace jitcheck::triage
