// One worker process of a campaign: libFuzzer, around the fuzz target.
#pragma once

#include <optional>

#include "fuzz/plan.hpp"
#include "fuzz/shared_state.hpp"
#include "generators/instruction_set.hpp"
#include "support/files.hpp"
#include "triage/triage.hpp"

namespace jitcheck::fuzz {

struct Assignment {
  SharedState& shared;
  unsigned job = 0;

  std::uint32_t seed = 0;
  std::optional<std::uint64_t> runs;
  bool retries = false;  // it first runs the recipe that the last worker left in the shared state
  bool shares_corpus = false;
  fs::path corpus;
  fs::path inbox;  // for the case of each finding
  fs::path log;
  const generators::Machines& machines;
  std::span<const bpf::Case> seeds;
  const Focus& focus;
};

// The corpus is replayed as it is.
inline std::span<const bpf::Case> seeds_for(const SharedState::Job& job,
                                            std::span<const bpf::Case> seeds) {
  return seeds.first(job.is_fuzzing ? seeds.size() : 0);
}

// Hands this process, a fork of the campaign's, to libFuzzer. It exits with 0 when its job is done,
// when it has left an error in the shared state, and when it is time for a fresh worker.
[[noreturn]] void become_worker(const Assignment& assignment, oracle::Oracle& oracle,
                                triage::Triage& triage);

}  // namespace jitcheck::fuzz
