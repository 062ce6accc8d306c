// Loads cases through the real verifier, and runs them.
#pragma once

#include <span>

#include "bpf/loader/requests.hpp"
#include "kernel/guest/session.hpp"

namespace jitcheck::guest {

// What the kernel has made of one program.
struct BootedProgram {
  std::string log;
  std::vector<bpf::Slot> slots;  // after the verifier, as bpf(2) shows them
  std::vector<std::uint32_t> words;
  std::vector<std::uint32_t> function_sizes;  // in bytes of those words
  std::vector<Word> function_starts;
  std::vector<bpf_line_info> lines;
  std::vector<Word> line_addresses;
};

struct GuestResult {
  enum class End : std::uint8_t { finished, rejected, refused, died_loading, died };
  End end = End::finished;
  std::string log;  // of the verifier if it has not loaded the case, and else of the kernel
  std::uint32_t result = 0;
  std::vector<bpf::Bytes> regions;
  std::vector<BootedProgram> programs;
  std::vector<LogEntry> module_log;
  std::vector<std::string> error_streams;  // by program
};

struct RunOptions {
  bool full_log = false;  // each instruction, and not just the verifier's reason
  bool code = false;
  bool stops_at_death = false;
  bool module_log = false;
  bool error_streams = false;
  bool freeing = false;  // wait for it, as a JIT checks the guards of a private stack only then
  reproducers::ModuleRequest traced_call;  // that runs a program which traces
  Word addresses_to_use_up = 0;            // so that images and arenas lie that far from the kernel
  std::set<Word> user_pages;               // to fill with bytes that are not zero
};

// For BPF_PROG_TEST_RUN, with a packet of zeros.
bpf_attr run_attributes(Script& script, std::uint32_t program_descriptor);

// All on the boot's machine. After a case that kills the kernel, the rest get a new one.
std::vector<GuestResult> run_cases(const Boot& boot, std::span<const loader::Loadable> cases,
                                   const RunOptions& run_options = {});

}  // namespace jitcheck::guest
