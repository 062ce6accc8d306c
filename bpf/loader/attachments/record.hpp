// The one map value through which the code of a case with attachments says what it has seen. Each
// program, and the original function, fills in its part and then calls the reporting helper.
#pragma once

#include <array>

#include "bpf/case/attachments/attachments.hpp"
#include "bpf/case/environment.hpp"

namespace jitcheck::loader {

// bpf_ktime_get_ns, which every type of program may call and which returns any 64 bits.
constexpr std::uint32_t kReportingHelper = 5;
// In a booted kernel they call this kfunc in its place, and pass it what they have seen.
constexpr const char* kReportingKfunc = "jitcheck_report";
constexpr Word kRecordAddress = bpf::region_address(0);

// Beside the index of a link and bpf::kOriginal: the subprogram's caller once that has returned,
// and the last program of a chain of tail calls.
constexpr std::uint32_t kCallingProgram = bpf::kOriginal + 1, kLastTailCalled = bpf::kOriginal + 2;

struct Record {
  using Arguments = std::array<Word, bpf::kMaxArgumentWords>;
  // What a calling program keeps in r7 to r9 and on its stack.
  using Kept = std::array<Word, 4>;

  struct Seen {
    Word reporter;
    Arguments arguments;
    std::array<Word, 2> result;
    Arguments helper_arguments;
    Word helper_result;
    Word count;  // of the arguments, or of the tail calls
    Word address, is_return, session_cookie;
    Kept kept;
    Word cookie;  // only in a booted kernel, where the run context cannot be read from outside
  };

  // These are set before a call.
  Word callee;
  Arguments passed;
  Kept kept;
  std::array<Word, 2> result;  // of the original
  Word tail_calls;             // counts them
  Seen seen;
};

// What a program leaves in its session's cookie.
constexpr std::int32_t session_cookie_of(std::uint32_t link) {
  return static_cast<std::int32_t>(0x5e55'1000 + link);
}

}  // namespace jitcheck::loader
