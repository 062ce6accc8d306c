// What a campaign and its workers tell each other, through shared memory.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "generators/recipe.hpp"

namespace jitcheck::fuzz {

constexpr unsigned kMaxJobs = 1024;

// The memory that a campaign's processes share. All zeros is its first state.
struct SharedState {
  enum class Phase : std::uint8_t {
    starting,
    retrying,  // the recipe on which the job's last worker died
    testing,
    triaging,
    done,
  };

  // It outlives the workers that do it.
  struct Job {
    std::atomic<Phase> phase;
    std::atomic<bool> is_fuzzing;      // its worker has been through the corpus
    std::atomic<std::uint64_t> tests;  // of any kind
    std::atomic<std::uint64_t> programs, executions, not_compiled;  // while fuzzing
    std::atomic<std::uint64_t> tests_of_focus;
    std::atomic<double> cpu_seconds;  // of its present worker
    std::atomic<std::uint64_t> resident_bytes;
    std::uint32_t recipe_size;  // of what it is running
    std::array<std::uint8_t, generators::kMaxRecipeBytes> recipe;
    std::array<char, 4096> error;  // why it cannot go on; not in a file, as the disk may be full
  };

  std::atomic<bool> stop;
  std::array<std::uint8_t, 1 << 22> seen_features;  // the table that SeenFeatures shares
  std::array<Job, kMaxJobs> jobs;
};

}  // namespace jitcheck::fuzz
