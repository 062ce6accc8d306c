// The usual way to test a JIT: bpf(2) on a real kernel in QEMU.
#pragma once

#include <span>

#include "bpf/loader/loadable.hpp"
#include "support/files.hpp"

namespace jitcheck::throughput {

struct Tally {
  std::size_t programs = 0, executions = 0;
  double seconds = 0;
};

// Only loads, runs and closes are timed. Maps are made once, and no result is read or compared.
Tally time_in_guest(const fs::path& kernel, std::span<const loader::Loadable> loadables,
                    std::size_t runs_of_each);

}  // namespace jitcheck::throughput
