// What one tree has and another lacks.
#pragma once

#include <array>
#include <cstdint>

namespace jitcheck::bpf {

using Features = std::uint32_t;

constexpr Features kCpuV4 = 1 << 0;  // the 2023 extension, whose forms may share older opcodes
constexpr Features kFetchingAtomics = 1 << 1;
constexpr Features kSubprogramTailCalls = 1 << 2;
constexpr Features kProbedLoads = 1 << 3;
constexpr Features kArenas = 1 << 4;
constexpr Features kArenaAtomics = 1 << 5;
constexpr Features kArenaSignedLoads = 1 << 6;
constexpr Features kOrderedAccesses = 1 << 7;
constexpr Features kPerCpuAddresses = 1 << 8;
constexpr Features kExceptions = 1 << 9;
constexpr Features kCallbacks = 1 << 10;
constexpr Features kKfuncs = 1 << 11;
constexpr Features kPrivateStacks = 1 << 12;
constexpr Features kMayGoto = 1 << 13;
constexpr Features kTimedMayGoto = 1 << 14;
constexpr Features kIndirectJumps = 1 << 15;
constexpr Features kSpeculationBarrier = 1 << 16;
constexpr Features kPatchableEntry = 1 << 17;
constexpr Features kBranchHistoryMitigation = 1 << 18;
constexpr Features kStackArguments = 1 << 19;
constexpr Features kArenaArguments = 1 << 20;
constexpr Features kArenaFaultReports = 1 << 21;
// The verifier relies on its barrier to stop all speculation. Where it only has to stop a load from
// passing a store, the kernel does that by other means, and the barrier needs no code.
constexpr Features kSpectreV1Barrier = 1 << 22;
constexpr Features kUntrustedCasts = 1 << 23;
constexpr Features kNumberIterators = 1 << 24;
// The verifier keeps a probed load from touching user space at all.
constexpr Features kUserAddressGuard = 1 << 25;
// A program may load the address of a per-CPU array's value.
constexpr Features kPerCpuValues = 1 << 26;

constexpr Features kSessions = 1 << 27;

// By bit. The glue reports these names, and `info` prints them.
constexpr std::array kFeatureNames{"cpu-v4",
                                   "fetching-atomics",
                                   "subprogram-tail-calls",
                                   "probed-loads",
                                   "arenas",
                                   "arena-atomics",
                                   "arena-signed-loads",
                                   "ordered-accesses",
                                   "per-cpu-addresses",
                                   "exceptions",
                                   "callbacks",
                                   "kfuncs",
                                   "private-stacks",
                                   "may-goto",
                                   "timed-may-goto",
                                   "indirect-jumps",
                                   "speculation-barrier",
                                   "patchable-entry",
                                   "branch-history-mitigation",
                                   "stack-arguments",
                                   "arena-arguments",
                                   "arena-fault-reports",
                                   "spectre-v1-barrier",
                                   "untrusted-casts",
                                   "number-iterators",
                                   "user-address-guard",
                                   "percpu-values",
                                   "sessions"};

}  // namespace jitcheck::bpf
