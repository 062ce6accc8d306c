// Boots a kernel in QEMU and has it run a script.
#pragma once

#include <map>
#include <string>

#include "kernel/guest/script.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace jitcheck::guest {

// Numbers of system calls on arm64.
enum SystemCall : std::uint16_t {
  kDuplicate = 24,
  kMount = 40,
  kOpenAt = 56,
  kClose = 57,
  kRead = 63,
  kWrite = 64,
  kReadAt = 67,
  kSetCapabilities = 91,
  kSleep = 101,
  kMunmap = 215,
  kExecve = 221,
  kMmap = 222,
  kInitModule = 105,
  kBpf = 280,
  kCloseRange = 436
};

// Parameters with which the allocator poisons what is freed, and panics at a check that fails.
constexpr const char* kAllocatorChecks = "slub_debug=FZP panic_on_taint=0x20";

struct Boot {
  fs::path kernel;  // a directory from build_kernel()
  bpf::Machine machine;
  Seconds timeout{300};
  std::map<std::string, std::string> programs;  // more files, by their paths from /
  unsigned cpus = 1;
  std::string parameters;  // more for the kernel's command line
};

// Throws an InputError that names the package.
void require_qemu();

// Runs the script in a guest with no network and no disk. An oops, a WARN or a CPU that is stuck
// ends it.
Transcript run_script(const Boot& boot, const Script& script);

}  // namespace jitcheck::guest
