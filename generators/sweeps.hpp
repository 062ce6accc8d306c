// Cases with attachments that each `check` runs in turn, so that none is left to luck.
#pragma once

#include <vector>

#include "bpf/case/case.hpp"
#include "generators/instruction_set.hpp"

namespace jitcheck::generators {

// Each signature, and each kind of link on each kind of target.
std::vector<bpf::Case> signature_sweep();

// Each change between a near trampoline, a far one and none; the limit of links; changes during a
// call; broken guards; each failure of an allocation or a service; a late refusal; and the timer of
// may_goto.
std::vector<bpf::Case> lifetime_sweep(const Machines& machines);

}  // namespace jitcheck::generators
