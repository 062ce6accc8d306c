// The calls of a case with attachments, as the kernel module makes them in a real kernel.
#pragma once

#include "kernel/guest/kernel_module.hpp"
#include "oracle/attachments/order.hpp"
#include "triage/reproduce/expectations.hpp"

namespace jitcheck::reproducers {

// With only the steps and settings that a real kernel can be given, and at least one call if the
// target can be called. Throws bpf::Inexpressible.
bpf::Case with_real_steps(bpf::Case test_case);

// The links that are attached before that step, oldest first.
std::vector<std::uint32_t> attached_before(const bpf::Attachments& attachments, std::size_t step);

struct CallPlan {
  loader::Record record{};
  ModuleRequest request;  // without its target
  // An address of the target counts from the target's start. The last entry is the caller's.
  std::vector<ExpectedEntry> entries;
};

// For a call in which the programs run in that order.
CallPlan plan_call(const bpf::Case& test_case, const bpf::AttachmentStep& call,
                   const oracle::RunOrder& order, const bpf::TreeFeatures& features);

// The call that gives its input to the function that a case of the type fentry or fexit traces.
ModuleRequest traced_call(const bpf::Case& test_case);

}  // namespace jitcheck::reproducers
