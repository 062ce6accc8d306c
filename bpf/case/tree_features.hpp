// The instructions, features and limits that one kernel tree has.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <set>
#include <string>

#include "bpf/case/case.hpp"
#include "bpf/case/validity.hpp"
#include "bpf/isa/numbering.hpp"

namespace jitcheck::bpf {

// The BPF of one kernel tree. By default, all that jitcheck knows.
struct TreeFeatures {
  std::bitset<256> opcodes = ~std::bitset<256>();  // those that its verifier lets in
  Features flags = ~Features{0};
  // Arena forms that its JIT turns down, by whether the CPU has LSE.
  std::array<std::set<const Form*>, 2> refused;
  std::bitset<kMaxHelperId + 1> inlined_helpers;
  unsigned tail_call_limit = 33;
  bool empty_slot_counts = false;         // towards that limit; either is right
  unsigned stack_limit = kMaxStackDepth;  // over a chain of calls
  unsigned frame_limit = kMaxCallFrames;
  unsigned argument_limit = kMaxArguments;
  unsigned least_private_stack = 64;  // the verifier gives none to a smaller frame
  Numbering numbering;

  // The same limits, as far as a case can go. What a tree allows beyond that is not checked.
  [[nodiscard]] unsigned most_stack() const { return std::min(stack_limit, kMaxStackDepth); }
  [[nodiscard]] unsigned most_frames() const { return std::min(frame_limit, kMaxCallFrames); }
  [[nodiscard]] unsigned most_stack_arguments() const {
    return std::min(argument_limit, kMaxArguments) - kRegisterArguments;
  }
  [[nodiscard]] bool has(Features all) const { return (flags & all) == all; }
  // On the direct way, which no form that needs a verifier can go.
  [[nodiscard]] bool has(const Form& form, bool lse = true) const;

  // Those that its JIT can get. The verifier has turned the others into these.
  [[nodiscard]] std::vector<const Form*> lowered_forms() const;
  // As far as its features tell. Its JIT may still turn a signature down.
  [[nodiscard]] bool can_attach(const Attachments& attachments) const;
  // Why the tree's verifier would not pass this case on to the JIT, if only for its instructions.
  [[nodiscard]] std::optional<std::string> reason_to_skip(const Case& test_case) const;
  // Or for what its calls pile up.
  [[nodiscard]] std::optional<std::string> reason_to_skip(const CallLoad& load) const;
};

}  // namespace jitcheck::bpf
