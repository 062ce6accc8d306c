// Arithmetic and branches on values that may be pointers into a frame, or undefined.
#pragma once

#include <optional>

#include "bpf/reference/trace.hpp"

namespace jitcheck::bpf {

Value compute_value(const Form& form, Value dst, Value src);

// Nothing if it depends on an undefined value, or on where the stack lies.
std::optional<bool> decide_branch(const Form& form, Value dst, Value src);

}  // namespace jitcheck::bpf
