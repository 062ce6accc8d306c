// Takes the steps of a case with attachments on a hosted kernel, and then frees all.
#pragma once

#include "emulator/call_emulator.hpp"
#include "kernel/hosted/syscall/verification.hpp"
#include "oracle/violations/failure.hpp"
#include "reports/model/listing.hpp"

namespace jitcheck::oracle {

struct StepsTaken {
  std::optional<Failure> failure;
  // The tree has turned down a program or a signature, as it may. The steps ended there.
  std::optional<std::string> reason_to_skip;
  bool is_rejected = false;  // by the verifier's analysis
  std::string log;           // the verifier's, with Recording::log
  std::size_t steps = 0, calls = 0;
  std::vector<ListingRecord>
      listing;  // with Recording::lines: one for the target, and for each step
};

StepsTaken take_steps(const bpf::Case& test_case, host::HostedJit& jit,
                      emulator::CallEmulator& emulator, host::Recording recording);

}  // namespace jitcheck::oracle
