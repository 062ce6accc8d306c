// What the tree's handler tells the kernel about a fault, and who is to blame if that is wrong.
#pragma once

#include "oracle/compare/compare.hpp"

namespace jitcheck::oracle {

// A tree that reports faults in arenas must report each once, with the address that the program
// asked for and the right direction, and no other fault. The runs must agree in all else.
std::optional<Failure> check_fault_reports(const TracePair& traces, const host::HostedJit& jit);

// Such as "a load" or "an atomic". A JIT makes the table entry of each sort in its own way.
Qualifier sort_of_access(const bpf::Form& form);

// Adds the line that made this entry of the exception table.
void blame_table_entry(Failure& failure, Word entry, const host::HostedJit& jit);

}  // namespace jitcheck::oracle
