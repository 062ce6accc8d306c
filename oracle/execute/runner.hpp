// Interprets a case, compiles it with the hosted JIT and loads it into the emulator.
#pragma once

#include <optional>
#include <string>

#include "bpf/reference/interpreter.hpp"
#include "emulator/emulator.hpp"
#include "oracle/attachments/steps.hpp"
#include "oracle/execute/rewritten.hpp"

namespace jitcheck::oracle {

// A case, run on the reference and compiled. It is good until its runner prepares another.
struct CompiledCase {
  const bpf::Case* test_case = nullptr;
  bpf::Reference reference;
  std::vector<bpf::LoweredProgram> lowered;  // on the direct way
  std::optional<Rewritten> rewritten;        // on the verifier's
  // A case with attachments is run as it is compiled, and has no `code`.
  std::optional<StepsTaken> steps;
  // Else one of these three is set, unless the JIT has rightly refused for want of memory.
  std::optional<std::string> reason_to_skip;
  std::optional<host::JitFailure> jit_failure;
  std::optional<emulator::CodeMap> code;
  // It is skipped because the tree has turned down what it may: a jump out of reach, or an
  // attachment.
  bool is_rightly_refused = false;
  bool is_quick = false;  // see Detail

  // Whether it shows nothing of this tree, good or bad.
  [[nodiscard]] bool is_untested() const { return reason_to_skip && !is_rightly_refused; }
};

enum class Detail : std::uint8_t {
  quick,   // on the concrete engine, and in Unicorn too if it fails there
  events,  // enough for a verdict
  steps,   // every instruction on both sides, and the line that emitted each word
};

// A hosted JIT with emulators for its code.
class Runner {
 public:
  explicit Runner(const host::Build& build) : jit_(build) {}

  // Throws bpf::InvalidCase.
  CompiledCase prepare(const bpf::Case& test_case, const bpf::TreeFeatures& features, Detail detail,
                       std::uint32_t max_steps = bpf::kMaxSteps);

  // Likewise, through the tree's verifier. A case that it rejects is skipped.
  CompiledCase prepare_verified(const bpf::Case& test_case, const bpf::TreeFeatures& features,
                                Detail detail, std::uint32_t max_steps = bpf::kMaxSteps);
  // For a case with attachments.
  CompiledCase take_steps(const bpf::Case& test_case, const bpf::TreeFeatures& features,
                          host::Recording recording, bool is_quick = false);
  // Only loads it. Throws bpf::Inexpressible.
  Rewritten verify(const bpf::Case& test_case, host::Recording recording);

  // Loads a case's code. The emulator then runs its inputs.
  emulator::Emulator& load(const CompiledCase& compiled, Detail detail);

  // True for every 64th quick run, which Unicorn then repeats.
  bool takes_sample() { return quick_runs_++ % 64 == 0; }

  [[nodiscard]] host::HostedJit& jit() { return jit_; }

 private:
  // Why a refusal is not a finding.
  struct RefusalSkip {
    const char* reason;
    bool is_justified;  // false if it is unknown whether the JIT may refuse the program
  };

  std::optional<RefusalSkip> excuse_for_refusal(const CompiledCase& compiled);

  host::HostedJit jit_;
  std::uint64_t quick_runs_ = 0;
  // By Detail. Each maps and fills memory of its own, so it is made only when it is needed.
  std::array<std::optional<emulator::Emulator>, 3> emulators_;
  std::array<std::optional<emulator::CallEmulator>, 2> call_emulators_;
};

// Throws ToolError if the case fails on only one of the concrete engine and Unicorn, as one of them
// is then wrong.
void require_agreement(const bpf::Case& test_case, const std::optional<Divergence>& quick,
                       const std::optional<Divergence>& judged);

// Enough for any correct translation of what the reference ran.
inline std::uint64_t block_budget(const bpf::Trace& trace) {
  return 1000 + (std::uint64_t{trace.step_count} * 16);
}

}  // namespace jitcheck::oracle
