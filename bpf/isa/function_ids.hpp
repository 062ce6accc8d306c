// The ids of helpers, and of the other kernel functions that a program can call.
#pragma once

#include <cstdint>

namespace jitcheck::bpf {

constexpr unsigned kMaxHelperId = 4095;

// Functions of the kernel that have a meaning of their own. Only the first is a helper in Linux.
constexpr std::uint32_t kLoopId = 181;
constexpr std::uint32_t kThrowId = kMaxHelperId + 1;
constexpr std::uint32_t kTimedMayGotoId = kMaxHelperId + 2;  // arch_bpf_timed_may_goto, the timer
constexpr std::uint32_t kCheckTimeId = kMaxHelperId + 3;     // bpf_check_timed_may_goto

constexpr std::uint32_t kFirstBuiltinId = kMaxHelperId + 4;
// It stands for each function that a case has no id for.
constexpr std::uint32_t kLastFunctionId = kMaxHelperId + 32;

}  // namespace jitcheck::bpf
