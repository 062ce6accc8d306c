// Loads and frees a case under the kernel's checkers of memory.
#pragma once

#include <optional>

#include "kernel/guest/qemu.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::guest {

struct MemoryChecks {
  bool fails_allocations = false;  // each of the last of a load, in turn
  bool counts_leaks = false;       // a tree may have leaks that are not the finding
};

// Nothing unless the kernel dies, or loses memory that BPF's code has allocated. The kernel must
// have BTF.
std::optional<ConfirmRecord> check_memory(Boot boot, const loader::Loadable& loadable,
                                          MemoryChecks checks);

}  // namespace jitcheck::guest
