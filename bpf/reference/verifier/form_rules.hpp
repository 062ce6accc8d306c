// The verifier's rules that need no types.
#pragma once

#include "bpf/reference/verifier/forecast.hpp"

namespace jitcheck::bpf {

std::optional<Objection> objection_to_form(const Case& test_case, const StackDepths& depths);

// The first instruction that only the verifier or the classic converter can put into a program.
std::optional<Objection> kernel_made_part(const Case& test_case);

}  // namespace jitcheck::bpf
