// Probes in the languages of tracers.
#pragma once

#include "probe/placement.hpp"

namespace jitcheck::probe {

// These fill in the script, the definition of each site, and notes on how to use them.
void write_bpftrace(const Binary& binary, const std::vector<Placement>& placements, Answer& answer);
void write_events(const Binary& binary, const std::vector<Placement>& placements, Answer& answer);

// Marks it as lacking if kprobe_events cannot read it.
void restrict_to_events(const Binary& binary, Fetch& fetch);

// For people: "x19", "*(s32 *)(sp + 12)".
std::string describe_location(const Binary& binary, const Fetch& fetch);

// As the kernel's pt_regs has it: "x0", "di".
std::string register_name(const Binary& binary, Word number);

// The kernel looks a symbol up by name, so this is the nearest at or before the address whose name
// no other has. Throws InputError.
const Symbol& anchor_for(const Binary& binary, Word address);

}  // namespace jitcheck::probe
