// Tells whether a tree has the bug that a case was stored for.
#pragma once

#include "oracle/compare/oracle.hpp"
#include "reports/model/presence.hpp"

namespace jitcheck::triage {

using IsAlike = std::function<bool(const oracle::Divergence&)>;

// Its first divergence. If that is not alike, and the verifier's way alone has one that is, then
// that. So a bug in emitted code does not hide a known one in the verifier.
std::optional<oracle::Divergence> divergence_like(const bpf::Case& test_case,
                                                  oracle::Oracle& oracle, const IsAlike& is_alike);

// Allocations are counted, so a tree that makes one more or one less has the same bug at another
// number. Gives the case the nearest number at which it fails like that, if there is one.
void renumber_failure(bpf::Case& test_case, oracle::Oracle& oracle, const IsAlike& is_alike);

// Another failure may hide the one that the case records, and so leaves it undecided.
Presence presence_in(oracle::Oracle& oracle, bpf::Case test_case);

}  // namespace jitcheck::triage
