// Prints the functions of a case as inline assembly, as the selftests' verifier_*.c have it.
#pragma once

#include <string>

#include "bpf/case/case.hpp"

namespace jitcheck::reproducers {

// The prefixes keep a case's names apart from one another's, and from C's.
std::string function_name(const bpf::Case& test_case, bpf::Location at);
std::string region_name(const bpf::Region& region);

struct AssemblySetting {
  std::string section;  // of the function
  // A naked function has no BTF for its parameters. Any other gets its last `exit` from C.
  bool is_naked = true;
  bool calls_prepare = false;  // before all else
};

// The function's body, with its braces.
std::string print_body(const bpf::Case& test_case, bpf::Location at,
                       const AssemblySetting& setting);

}  // namespace jitcheck::reproducers
