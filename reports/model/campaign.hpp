// Plain records of the runs that have used an output directory.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace jitcheck {

struct RunRecord {
  struct Patch {
    std::string name, digest;
  };
  std::string id;
  std::vector<std::string> follows;  // the runs whose findings and totals it takes over
  std::uint64_t started = 0;         // Unix time
  std::string version;               // of jitcheck
  std::string command;
  std::string kernel, commit;
  std::string tree, base;  // digests of what was built
  std::vector<Patch> patches;
  std::string configuration;
  std::uint64_t seed = 0;
  unsigned jobs = 0, shard = 0, shards = 0;
};

// In the order of a worker's array.
constexpr std::array kNamespaceNames{"net", "uts", "ipc", "pid", "user", "mnt", "cgroup", "time"};

struct WorkerRecord {
  struct Namespace {
    std::uint64_t device = 0, inode = 0;  // zeros if the kernel has none of this kind
  };
  std::string host;
  std::uint64_t pid = 0, tid = 0;
  std::vector<Namespace> namespaces;
  unsigned job = 0;
  std::uint64_t started = 0;
};

// The first four count from the start of a run's fuzzing.
struct ProgressRecord {
  double seconds = 0, cpu_seconds = 0;
  std::uint64_t programs = 0, executions = 0;
  std::uint64_t lines_reached = 0, branches_reached = 0;
  std::uint64_t corpus_files = 0;
  std::uint64_t worker_bytes = 0;  // the peak resident set of the largest

  // As counted from the start of `earlier`.
  [[nodiscard]] ProgressRecord after(const ProgressRecord& earlier) const {
    ProgressRecord sum = *this;
    sum.seconds += earlier.seconds;
    sum.cpu_seconds += earlier.cpu_seconds;
    sum.programs += earlier.programs;
    sum.executions += earlier.executions;
    return sum;
  }
};

struct CampaignRecord {
  std::uint64_t run_count = 0, worker_count = 0;
  // The latest of each.
  std::vector<RunRecord> runs;
  std::vector<WorkerRecord> workers;
  std::vector<std::vector<ProgressRecord>> timelines;  // one for each directory that went into it
  bool has_ended = true;                               // else a run goes on, or was killed
  std::vector<std::string> warnings;
};

}  // namespace jitcheck
