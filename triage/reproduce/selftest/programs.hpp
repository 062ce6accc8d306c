// The BPF side of a selftest for a case of programs: a file like progs/verifier_*.c.
#pragma once

#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::reproducers {

constexpr const char* kProgramsHeaders =
    "#include <linux/bpf.h>\n#include <bpf/bpf_helpers.h>\n#include \"bpf_misc.h\"\n";
constexpr const char* kProgramsLicense = "\nchar _license[] SEC(\"license\") = \"GPL\";\n";

// What follows the file's first comment. Unless the case needs the kernel module, its tags say what
// the result must be.
std::string print_programs(const Reproducer& reproducer);

}  // namespace jitcheck::reproducers
