#include "oracle/violations/jit_failure.hpp"

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::oracle {

Divergence divergence_for(const host::JitFailure& failure) {
  using Type = host::JitFailure::Type;
  const Violation violation =
      failure.is_of_verifier ? Violation::verifier_error : Violation::jit_error;
  const Message message(violation, failure.message);
  Divergence found{FindingKind::crash, Divergence::Symptom::compile, message, message.text};
  found.is_leak = failure.message == JitError::memory_leak;
  if (failure.type == Type::hang) found.kind = FindingKind::hang;
  if (failure.type == Type::refusal) {
    found.kind = FindingKind::refusal;
    // The log message holds operands, so it is no part of the rule.
    found.rule = Message(violation, JitError::valid_program_refused);
  }
  return found;
}

Failure failure_for(const host::JitFailure& stop, bool is_through_verifier) {
  Failure failure{divergence_for(stop)};
  failure.cause.effect = failure.divergence.rule;
  if (is_through_verifier && failure.divergence.is_leak)
    failure.cause.variety = Qualifier::verifier_error_path;
  // A known leak must not hide another one.
  for (const Site* other : stop.other_leaks) {
    if (other == nullptr) continue;
    failure.cause.variety = Message(Qualifier::additional_leak, failure.cause.variety,
                                    other->function, trim(other->text));
    failure.blames.push_back({"allocates more that is lost", *other});
  }
  for (const Site* caller : stop.callers) failure.cause.sites.insert(*caller);
  if (stop.site == nullptr) return failure;
  // An endless loop can be stopped at any of its lines, so that line is no part of the cause.
  if (stop.type != host::JitFailure::Type::hang) failure.cause.sites.insert(*stop.site);
  Blame blame{"is where it stops", *stop.site};
  for (const Site* caller : stop.callers) {
    if (caller != stop.site) blame.callers.insert(blame.callers.begin(), *caller);
  }
  failure.blames.insert(failure.blames.begin(), std::move(blame));
  return failure;
}

}  // namespace jitcheck::oracle
