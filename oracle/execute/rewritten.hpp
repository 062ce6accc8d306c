// Relates what the tree's verifier has made of a case to the case as it was written.
#pragma once

#include "bpf/loader/loadable.hpp"
#include "bpf/reference/interpreter.hpp"
#include "bpf/reference/lowering.hpp"
#include "kernel/hosted/syscall/verification.hpp"

namespace jitcheck::oracle {

struct Rewritten {
  loader::Loadable loadable;
  host::Verification verification;

  // The rest is set by relate(), by program and function of the case.
  std::vector<bpf::LoweredProgram> lowered;           // with slots, starts and stack alone
  std::vector<std::vector<host::Image>> images;       // empty for a function that has been removed
  std::vector<std::vector<std::size_t>> first_slots;  // of each, in its rewritten program
  bpf::Fates fates;

  // Returns why the rewritten code cannot be compared with the reference, if it cannot.
  std::optional<std::string> relate(const bpf::Case& test_case);

  [[nodiscard]] std::span<const bpf::Slot> slots_of(bpf::Location at) const;
  // It has been removed, or made a trap.
  [[nodiscard]] bool is_dead(bpf::Location at) const;
  // Each time that a rewrite has touched it, if lines were recorded.
  [[nodiscard]] std::vector<host::RewriteLog::Edit> edits_of(bpf::Location at) const;
};

std::span<const bpf::Slot> slots_of(const std::vector<bpf::LoweredProgram>& lowered,
                                    bpf::Location at);

}  // namespace jitcheck::oracle
