#include "triage/presence.hpp"

namespace jitcheck::triage {

std::optional<oracle::Divergence> divergence_like(const bpf::Case& test_case,
                                                  oracle::Oracle& oracle, const IsAlike& is_alike) {
  auto first = oracle.check(oracle.prepare(test_case));
  if (!first || is_alike(*first) || first->is_through_verifier || !oracle.may_verify(test_case))
    return first;
  auto other = oracle.check_as_prepared(oracle.prepare_on(bpf::Way::verifier, test_case));
  return other && is_alike(*other) ? other : first;
}

void renumber_failure(bpf::Case& test_case, oracle::Oracle& oracle, const IsAlike& is_alike) {
  constexpr int kFarthest = 12;
  bpf::Case moved = test_case;
  for (int tries = 0; test_case.machine.failing_allocation != 0 && tries <= 2 * kFarthest;
       ++tries) {
    const std::int64_t number = std::int64_t{test_case.machine.failing_allocation} +
                                (tries % 2 == 0 ? tries / 2 : -(tries + 1) / 2);
    if (number <= 0) continue;
    moved.machine.failing_allocation = number;
    const auto divergence = divergence_like(moved, oracle, is_alike);
    if (!divergence || !is_alike(*divergence)) continue;
    test_case = std::move(moved);
    return;
  }
}

Presence presence_in(oracle::Oracle& oracle, bpf::Case test_case) {
  using Status = Presence::Status;
  const auto is_recorded = [fails = test_case.fails](const oracle::Divergence& each) {
    return fails.empty() || each.signature() == fails;
  };
  renumber_failure(test_case, oracle, is_recorded);
  if (const auto divergence = divergence_like(test_case, oracle, is_recorded)) {
    if (is_recorded(*divergence)) return {Status::present, divergence->message};
    return {Status::undecided, "it fails in another way than it records: " + divergence->message};
  }
  if (const auto reason = oracle.prepare(test_case).reason_to_skip)
    return {Status::does_not_apply, *reason};
  return {Status::absent};
}

}  // namespace jitcheck::triage
