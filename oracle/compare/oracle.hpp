// The test oracle: says whether a tree's JIT gets one case right.
#pragma once

#include <functional>
#include <optional>

#include "oracle/compare/compare.hpp"
#include "oracle/execute/layout.hpp"
#include "oracle/execute/runner.hpp"
#include "oracle/violations/failure.hpp"

namespace jitcheck::oracle {

// The verifier takes a minute or two to build, so a command that can do without says so. It is
// still built for a case with attachments.
enum class Ways : std::uint8_t { all, direct_only };

// What the tree's own verifier says of a case.
struct VerifierAnswer {
  std::optional<bool> accepts;  // nothing if it has not been given the case
  std::string remark;           // why not, in either case
  std::string log;              // the end of it, if it rejects the case
};

// Checks the properties of the code that no run shows: blinding, line info and barriers.
std::optional<Failure> check_code(const CompiledCase& compiled, const emulator::CodeMap& code,
                                  const host::HostedJit& jit);

// Decides whether one tree's verifier and JIT get a case right.
class Oracle {
 public:
  explicit Oracle(const host::Build& build, Ways ways = Ways::all)
      : runner_(build), layout_(learn_layout(runner_)), ways_(ways) {}

  // On the way that the case takes first. Throws bpf::InvalidCase.
  CompiledCase prepare(const bpf::Case& test_case, std::uint32_t max_steps = bpf::kMaxSteps);
  // Likewise, for a search through many cases: see Detail::quick.
  CompiledCase prepare_quickly(const bpf::Case& test_case,
                               std::uint32_t max_steps = bpf::kMaxSteps);
  // Asked once a quick run has passed, while its code is still there.
  using WantsUnicorn = std::function<bool()>;
  // Runs every input of the case that was prepared last, and then takes it the other way if that is
  // due, after which `compiled` has no code. Where both ways fail, it gives the direct way's
  // divergence. Nothing for a case that is skipped.
  std::optional<Divergence> check(const CompiledCase& compiled,
                                  const WantsUnicorn& wants_unicorn = {});
  // With a record of the line that emitted each word, on the way on which it fails, if it does.
  CompiledCase prepare_traced(const bpf::Case& test_case, const Divergence* divergence = nullptr);

  // Both take one way only.
  CompiledCase prepare_on(bpf::Way way, const bpf::Case& test_case, Detail detail = Detail::events,
                          std::uint32_t max_steps = bpf::kMaxSteps);
  std::optional<Divergence> check_as_prepared(const CompiledCase& compiled,
                                              const WantsUnicorn& wants_unicorn = {});

  // Without `wants_log`, a rejection comes with no reason.
  VerifierAnswer ask_verifier(bpf::Case test_case, bool wants_log = true);
  // The instructions of each program as the JIT gets them. Nothing unless the case is loaded.
  std::optional<std::vector<std::vector<bpf::Slot>>> rewrite(const bpf::Case& test_case);
  [[nodiscard]] bool may_verify(const bpf::Case& test_case);
  [[nodiscard]] bool has_verifier() const { return ways_ == Ways::all; }

  // The r0 that the JIT's code gives for the first input, if it returns. Nothing is compared.
  std::optional<Word> returned_by(const CompiledCase& compiled);

  enum class Result : std::uint8_t { right, wrong, none };

  // What a kernel would show for the first input, if it showed that many low bits of r0.
  Result result_of(const bpf::Case& test_case, unsigned bits);

  // Runs one input of a case from prepare_traced(), and records each step.
  TracePair trace_input(const CompiledCase& compiled, std::size_t input);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] host::HostedJit& jit() { return runner_.jit(); }

 private:
  CompiledCase prepare_first(const bpf::Case& test_case, Detail detail, std::uint32_t max_steps);
  std::optional<Divergence> first_divergence(const CompiledCase& compiled,
                                             const WantsUnicorn& wants_unicorn);
  std::optional<Divergence> run_inputs(const CompiledCase& compiled, emulator::Emulator& emulator);
  std::optional<Divergence> run_quickly(const CompiledCase& compiled,
                                        const WantsUnicorn& wants_unicorn);
  VerifierAnswer ask_about_attachments(const bpf::Case& test_case);

  Runner runner_;
  Layout layout_;
  Ways ways_;
};

}  // namespace jitcheck::oracle
