// Prints instructions as the kernel's BPF_* macros.
#pragma once

#include <span>
#include <string>

#include "bpf/isa/encoding.hpp"

namespace jitcheck::reproducers {

// The instruction that starts `slots`, as a macro of the kernel's <linux/filter.h>.
std::string print_macro(std::span<const bpf::Slot> slots);

}  // namespace jitcheck::reproducers
