#include "triage/blame/diagnose.hpp"

#include "oracle/compare/faults.hpp"
#include "oracle/compare/image.hpp"
#include "oracle/compare/mitigation.hpp"
#include "oracle/violations/jit_failure.hpp"
#include "triage/blame/blame.hpp"
#include "triage/blame/rewrite_blame.hpp"

namespace jitcheck::oracle {
namespace {

// One misplaced argument moves all that follow it, and so shows at any of many lines. The
// cause is then the trait of the signature that the failure needs. Size and alignment are two
// traits, so that a known bug in one cannot hide a bug in the other.
Failure diagnose_attachments(Oracle& oracle, const bpf::Case& test_case,
                             const Divergence& divergence) {
  const CompiledCase compiled = oracle.prepare_traced(test_case);
  if (!compiled.steps || !compiled.steps->failure)
    throw ToolError("a failure did not repeat: {}", divergence.message);
  Failure failure = *compiled.steps->failure;
  bpf::Case other = test_case;
  bpf::Signature& signature = other.attachments.value().signature;
  signature = signature.without_wide_integers();
  if (other == test_case || divergence.symptom != Divergence::Symptom::value) return failure;
  const auto left = oracle.check(oracle.prepare(other));
  if (!left || left->rule != divergence.rule)
    failure.cause = {test_case.attachments.value().signature.has_padding()
                         ? Effect::padded_argument_misplaced
                         : Effect::int128_argument_misplaced};
  return failure;
}

Failure find_cause(Oracle& oracle, const CompiledCase& compiled, const Divergence& divergence) {
  if (compiled.jit_failure)
    return failure_for(*compiled.jit_failure, compiled.rewritten.has_value());
  const bool is_in_freeing =
      compiled.rewritten && divergence.symptom == Divergence::Symptom::compile;
  if (const auto failure = is_in_freeing ? oracle.jit().unload() : std::nullopt)
    return failure_for(*failure, true);
  if (compiled.code && divergence.needs_no_run) {
    if (auto failure = check_code(compiled, *compiled.code, oracle.jit()))
      return std::move(*failure);
    if (const auto flaw = check_images(*compiled.test_case, *compiled.code, oracle.jit()))
      return blame_image(*flaw, *compiled.code, oracle.jit());
  } else if (compiled.code) {
    const TracePair traces = oracle.trace_input(compiled, divergence.input);
    const Comparison again = compare(traces);
    if (again.divergence)
      return blame(traces, *again.divergence, again.frames, oracle.layout().registers,
                   oracle.jit());
    if (auto failure = check_fault_reports(traces, oracle.jit())) return std::move(*failure);
    if (const auto flaw = check_mitigation(traces, oracle.layout().features))
      return blame_image(*flaw, *compiled.code, oracle.jit());
  }
  throw ToolError("a failure did not repeat: {}", divergence.message);
}

}  // namespace

Failure diagnose(Oracle& oracle, const bpf::Case& test_case, const Divergence& divergence) {
  if (test_case.attachments) return diagnose_attachments(oracle, test_case, divergence);
  const CompiledCase compiled = oracle.prepare_traced(test_case, &divergence);
  Failure failure = find_cause(oracle, compiled, divergence);
  failure.divergence.is_through_verifier = divergence.is_through_verifier;
  failure.divergence.needs_no_run = divergence.needs_no_run;
  if (compiled.rewritten && compiled.code && divergence.symptom != Divergence::Symptom::compile) {
    const Cause in_jit = failure.cause;
    blame_rewrites(failure, compiled, oracle.jit());
    failure.cause_in_jit = in_jit;
  }
  // The noise can show in any way in a run, wherever the verifier has wrongly taken a half for
  // unused. It also moves allocations and code, and with them faults that it has no part in.
  const bool is_in_run = divergence.symptom != Divergence::Symptom::compile &&
                         divergence.symptom != Divergence::Symptom::word;
  if (compiled.rewritten && test_case.machine.random_upper_halves && is_in_run) {
    bpf::Case quiet = test_case;
    quiet.machine.random_upper_halves = false;
    const auto left = oracle.check_as_prepared(oracle.prepare_on(bpf::Way::verifier, quiet));
    if (left && left->is_like(divergence)) {
      // Blame would take the noise for the first wrong value.
      Failure without_noise = diagnose(oracle, quiet, *left);
      failure.cause = std::move(without_noise.cause);
      failure.cause_in_jit = std::move(without_noise.cause_in_jit);
    } else {
      failure.cause = {Effect::live_upper_half_randomized};
    }
  }
  return failure;
}

std::optional<Failure> examine(Oracle& oracle, const bpf::Case& test_case,
                               std::uint32_t max_steps) {
  const auto divergence = oracle.check(oracle.prepare(test_case, max_steps));
  return divergence ? std::optional(diagnose(oracle, test_case, *divergence)) : std::nullopt;
}

}  // namespace jitcheck::oracle
