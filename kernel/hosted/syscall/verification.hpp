// What comes of loading a case through a tree's own bpf(2).
#pragma once

#include <optional>

#include "kernel/hosted/image.hpp"
#include "kernel/hosted/syscall/rewrite_log.hpp"

namespace jitcheck::host {

enum class Recording : std::uint8_t { nothing, lines, log };

struct VerifiedProgram {
  struct Function {
    std::size_t first_slot = 0;    // in the rewritten program
    std::vector<bpf::Slot> slots;  // as the JIT got them
    Image image;
  };

  // A record of line info, as the kernel would show it.
  struct Line {
    std::uint32_t loaded_slot = 0, slot = 0;
    Word address = 0;
    Word kept_at = 0;  // where the kernel has that address
  };

  RewriteLog log;
  std::vector<Function> functions;
  std::vector<Line> lines;
};

struct Verification {
  enum class End : std::uint8_t {
    loaded,
    rejected,  // by the analysis
    excused,   // rightly refused after that: for want of memory, or for a jump that has grown too
               // long
    failed,    // a crash, a WARN, a leak, or any other refusal of the rewrites or the JIT
    unknown,   // it is beyond what jitcheck can host or follow
  };

  End end = End::loaded;
  std::string reason;  // unless it is loaded or has failed
  std::string log;     // with Recording::log: the verifier's, for the last program
  std::optional<JitFailure> failure;
  std::vector<VerifiedProgram> programs;
  // Where each call must go. Two ids share an address if one real helper stands in for both.
  std::map<std::uint32_t, Word> callees;
};

}  // namespace jitcheck::host
