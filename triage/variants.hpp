// Finds the variants of a failing case. One bug often breaks several widths or operations, and each
// of those goes through lines of its own.
#pragma once

#include <vector>

#include "oracle/compare/oracle.hpp"

namespace jitcheck::triage {

struct FailingCase {
  bpf::Case test_case;
  oracle::Failure failure;
};

// The cases that differ only in the form of the instruction at fault, and fail alike. They are in
// the order of the table of forms, and include the one given.
std::vector<FailingCase> find_variants(const FailingCase& given, oracle::Oracle& oracle);

}  // namespace jitcheck::triage
