// The last step towards a reproducer: a concretized case as one format, or a real kernel, takes it.
#pragma once

#include <functional>

#include "bpf/case/tree_features.hpp"

namespace jitcheck::reproducers {

using bpf::Inexpressible;

// Whether any instruction of any of its programs is like that.
bool has_instruction(const bpf::Case& test_case,
                     const std::function<bool(const bpf::Instruction&)>& test);

// Throws Inexpressible, naming the first instruction that `allows` turns down.
void require_each(const bpf::Case& test_case, const std::function<bool(const bpf::Form&)>& allows,
                  std::string_view why_not);
// Throws Inexpressible, with the reference's reason after `why_not`.
void require_valid(const bpf::Case& test_case, const bpf::TreeFeatures& features,
                   std::string_view why_not);

// A program that traces must return 0, so it leaves its result in a last region of this name.
constexpr const char* kResultRegion = "traced_result";

// loader::to_kernel(), for a concretized case. Its result is valid too.
bpf::Case fit_kernel(bpf::Case test_case, const bpf::TreeFeatures& features);

// The prototypes of the kernel module's kfuncs that it calls, each once.
std::vector<bpf::Prototype> kfuncs_called_by(const bpf::Case& test_case);
// Whether it traces, has attachments, or calls a kfunc that only jitcheck's kernel module has.
bool needs_module(const bpf::Case& test_case);

// Moves all regions into the first, for a format that has only the memory in r1.
void merge_regions(bpf::Case& test_case);

}  // namespace jitcheck::reproducers
