// Tests that show a finding with no jitcheck.
#pragma once

#include <span>
#include <string>

#include "oracle/compare/oracle.hpp"
#include "triage/reproduce/concretize.hpp"
#include "triage/reproduce/expectations.hpp"

namespace jitcheck::reproducers {

struct Reproducer {
  bpf::Case test_case;  // as its format can run it
  Word result = 0;
  std::vector<std::string> remarks;  // lines for a comment at its top
  const bpf::TreeFeatures& features;
  const tree::Sources& sources;
};

struct Format {
  const char* name;
  bool meets_verifier;
  unsigned result_bits;
  std::uint32_t stand_in;                                 // the helper that it can call
  bpf::Case (*fit)(bpf::Case, const bpf::TreeFeatures&);  // throws Inexpressible
  std::string (*print)(const Reproducer&);
  bool has_module = false;  // it can bring a kernel module, and so express attachments
};

// One a file.
extern const Format kTestBpfFormat, kSelftestFormat, kCFormat, kConformanceFormat;

// The concretized case, and then its observable variants.
struct Variants {
  std::optional<oracle::Failure> failure;  // of the case as it was given
  std::vector<bpf::Case> cases;
  std::optional<oracle::Failure> failure_of_first;
  bool first_is_reliable = true;  // a fault of it would show in a kernel as it does here
};

Variants variants_of(const bpf::Case& test_case, const Format& format, oracle::Oracle& oracle);

struct Export {
  std::string text;
  bool shows_failure = false;
  std::vector<std::string> warnings;
};

// Throws Inexpressible.
Export export_case(const bpf::Case& test_case, const Format& format, oracle::Oracle& oracle);

// The remarks as a C comment, whatever they hold.
std::string c_comment(const std::vector<std::string>& lines, std::string_view indent = "");
// A C initializer for them, without its braces.
std::string c_bytes(const bpf::Bytes& bytes);

}  // namespace jitcheck::reproducers
