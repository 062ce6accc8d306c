// Finds the options of the kernel's configuration that a change depends on.
#pragma once

#include "check/change/source_edits.hpp"
#include "kernel/hosted/build.hpp"

namespace jitcheck::change {

// The plain build, with some options turned round.
struct Variant {
  bpf::KernelOptions options;
  Names names;  // of those options, with the prefix CONFIG_
};

// Each option that the changed lines name is turned round, and those around them are set so that
// the lines count. It adds a gap for an option that jitcheck cannot vary.
std::vector<Variant> variants_tested_by(const std::vector<SourceEdit>& edits,
                                        const host::Build& tree, Change& change);

// The bit for one of the options that harden a kernel, and else 0. The name has no prefix.
unsigned hardening_bit(std::string_view name);
// Whether each case chooses it, as it does the CPU's features.
bool is_chosen_by_cases(std::string_view name);
// Whether a build can have it either way.
bool can_be_set(std::string_view name);

}  // namespace jitcheck::change
