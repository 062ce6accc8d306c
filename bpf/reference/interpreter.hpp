// The reference: runs a case as its author wrote it, before any lowering.
#pragma once

#include <functional>
#include <vector>

#include "bpf/case/tree_features.hpp"
#include "bpf/case/validity.hpp"
#include "bpf/reference/trace.hpp"

namespace jitcheck::bpf {

constexpr std::uint32_t kMaxSteps = 4'000'000;
constexpr std::uint32_t kMaxRecordedSteps = 100'000;  // for those who look at a run's first values

// What a real verifier has done with an instruction, as far as that changes the events to expect.
enum class Fate : std::uint8_t {
  kept,
  removed,  // it is dead, or does nothing
  elided,   // it saves or restores a register around a call that keeps that register
  inlined,  // a call
};
using Fates = std::vector<std::vector<std::vector<Fate>>>;  // by program, function and instruction

struct RunLimits {
  std::uint32_t max_steps = kMaxSteps;  // over all inputs
  std::uint32_t recorded_steps = 0;     // how many to keep in Trace::steps
  bool records_path = false;
  // If set, gives the result of each call that a case could define.
  std::function<Word(const HelperCall&, Location)> answer;
  // If set, the stack depths count only what the runs reach, as a verifier ignores dead code.
  const Fates* fates = nullptr;
};

struct Reference {
  std::vector<Trace> traces;  // one an input
  StackDepths stack_depths;   // as the verifier would work them out
  CallLoad call_load;
};

// Throws InvalidCase if the case is malformed, leaves its bounds, depends on an undefined value
// or does not end. One with attachments has no traces.
Reference interpret(const Case& test_case, const TreeFeatures& features,
                    const RunLimits& limits = {});

// A run as far as it gets.
struct Attempt {
  struct Stray {
    Register pointer = 0;
    Word address = 0;
  };
  Trace trace;
  std::optional<std::string> error;
  std::optional<Stray> stray;  // the access outside every region that ended it
};

// The case must have passed check_form().
Attempt attempt(const Case& test_case, const Input& input, const RunLimits& limits);

}  // namespace jitcheck::bpf
