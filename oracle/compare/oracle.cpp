#include "oracle/compare/oracle.hpp"

#include "oracle/compare/blinding.hpp"
#include "oracle/compare/compare.hpp"
#include "oracle/compare/faults.hpp"
#include "oracle/compare/image.hpp"
#include "oracle/compare/mitigation.hpp"
#include "oracle/compare/rewrites.hpp"
#include "oracle/violations/jit_failure.hpp"
#include "support/text.hpp"

namespace jitcheck::oracle {
namespace {

TracePair run_input(emulator::Emulator& emulator, const CompiledCase& compiled,
                    const emulator::CodeMap& code, std::size_t input, const Layout& layout) {
  const auto& execution =
      emulator.run(compiled.test_case->inputs[input], compiled.reference.traces[input],
                   block_budget(compiled.reference.traces[input]), layout.registers);
  return {compiled, code, input, execution, emulator.address_space(), layout.features};
}

constexpr std::size_t kLogLines = 40;

// The last line that is neither an instruction nor the statistics. Newer trees follow it with a
// report in paragraphs.
std::optional<std::string> reason_in(std::string_view log) {
  std::optional<std::string> reason;
  for (const std::string_view line :
       split_lines(log.substr(0, log.find("\nVerification failed")))) {
    if (!line.empty() && std::isalpha(line[0] & 0x7f) != 0 && !line.starts_with("processed "))
      reason = line;
  }
  return reason;
}

}  // namespace

std::optional<Failure> check_code(const CompiledCase& compiled, const emulator::CodeMap& code,
                                  const host::HostedJit& jit) {
  auto failure = check_blinding(*compiled.test_case, code, jit);
  return failure || !compiled.rewritten ? failure : check_rewrites(compiled, jit);
}

// Each further configuration would cost a build of the whole verifier.
bool Oracle::may_verify(const bpf::Case& test_case) {
  if (!has_verifier() || test_case.machine.way == bpf::Way::direct) return false;
  if (test_case.machine.way == bpf::Way::verifier || test_case.needs_verifier()) return true;
  const host::Build& build = jit().build();
  return build.options_for(test_case.machine.options).others == build.options_for({}).others &&
         std::ranges::none_of(test_case.programs, &bpf::Program::lowered);
}

CompiledCase Oracle::prepare_on(bpf::Way way, const bpf::Case& test_case, Detail detail,
                                std::uint32_t max_steps) {
  if (test_case.attachments)
    return runner_.take_steps(
        test_case, layout_.features,
        detail == Detail::steps ? host::Recording::lines : host::Recording::nothing,
        detail == Detail::quick);
  return way == bpf::Way::verifier
             ? runner_.prepare_verified(test_case, layout_.features, detail, max_steps)
             : runner_.prepare(test_case, layout_.features, detail, max_steps);
}

CompiledCase Oracle::prepare_first(const bpf::Case& test_case, Detail detail,
                                   std::uint32_t max_steps) {
  const bool needs_verifier = test_case.needs_verifier();
  if ((needs_verifier || test_case.machine.way == bpf::Way::verifier) && may_verify(test_case)) {
    CompiledCase compiled = prepare_on(bpf::Way::verifier, test_case, detail, max_steps);
    // One that the verifier does not load can still test the JIT.
    if (needs_verifier || !compiled.is_untested()) return compiled;
  }
  return prepare_on(bpf::Way::direct, test_case, detail, max_steps);
}

CompiledCase Oracle::prepare(const bpf::Case& test_case, std::uint32_t max_steps) {
  return prepare_first(test_case, Detail::events, max_steps);
}

CompiledCase Oracle::prepare_quickly(const bpf::Case& test_case, std::uint32_t max_steps) {
  return prepare_first(test_case, Detail::quick, max_steps);
}

CompiledCase Oracle::prepare_traced(const bpf::Case& test_case, const Divergence* divergence) {
  if (divergence == nullptr) return prepare_first(test_case, Detail::steps, bpf::kMaxSteps);
  return prepare_on(divergence->is_through_verifier ? bpf::Way::verifier : bpf::Way::direct,
                    test_case, Detail::steps);
}

std::optional<Divergence> Oracle::check(const CompiledCase& compiled,
                                        const WantsUnicorn& wants_unicorn) {
  const bpf::Case& test_case = *compiled.test_case;
  const Detail detail = compiled.is_quick ? Detail::quick : Detail::events;
  auto divergence = check_as_prepared(compiled, wants_unicorn);
  if (compiled.rewritten) {
    // The direct way tells a fault of the JIT from one of the rewrites.
    const bool is_of_verifier = test_case.needs_verifier() ||
                                (compiled.jit_failure && compiled.jit_failure->is_of_verifier);
    const auto direct = divergence && !is_of_verifier
                            ? check_as_prepared(prepare_on(bpf::Way::direct, test_case, detail))
                            : std::nullopt;
    return direct ? direct : divergence;
  }
  const bool is_due = !divergence && compiled.code && test_case.machine.way == bpf::Way::both &&
                      may_verify(test_case);
  return is_due
             ? check_as_prepared(prepare_on(bpf::Way::verifier, test_case, detail), wants_unicorn)
             : divergence;
}

VerifierAnswer Oracle::ask_about_attachments(const bpf::Case& test_case) {
  const CompiledCase compiled =
      runner_.take_steps(test_case, layout_.features, host::Recording::log);
  if (!compiled.steps) return {std::nullopt, compiled.reason_to_skip.value_or("")};
  if (!compiled.steps->is_rejected) return {true};
  return {false, reason_in(compiled.steps->log).value_or(""),
          last_lines(compiled.steps->log, kLogLines)};
}

VerifierAnswer Oracle::ask_verifier(bpf::Case test_case, bool wants_log) {
  using End = host::Verification::End;
  if (test_case.attachments) return ask_about_attachments(test_case);
  if (!has_verifier()) return {};
  test_case.machine = {.lse = test_case.machine.lse,
                       .unprivileged = test_case.machine.unprivileged,
                       .program_type = test_case.machine.program_type,
                       .has_cap_bpf = test_case.machine.has_cap_bpf,
                       .per_cpu_regions = test_case.machine.per_cpu_regions};
  try {
    const host::Verification first =
        runner_.verify(test_case, host::Recording::nothing).verification;
    jit().forget_coverage();
    const bool is_accepted = first.end != End::rejected && !first.programs.empty() &&
                             first.programs.back().log.has_begun;
    if (is_accepted) return {true};
    if (first.end != End::rejected)
      return {std::nullopt, first.failure ? "it " + first.failure->message.text : first.reason};
    if (!wants_log) return {false};
    const std::string log = runner_.verify(test_case, host::Recording::log).verification.log;
    jit().forget_coverage();
    return {false, reason_in(log).value_or(first.reason), last_lines(log, kLogLines)};
  } catch (const bpf::Inexpressible& reason) {
    return {std::nullopt, reason.what()};
  }
}

std::optional<std::vector<std::vector<bpf::Slot>>> Oracle::rewrite(const bpf::Case& test_case) try {
  const host::Verification made = runner_.verify(test_case, host::Recording::nothing).verification;
  jit().forget_coverage();
  if (made.end != host::Verification::End::loaded) return std::nullopt;
  std::vector<std::vector<bpf::Slot>> programs;
  for (const host::VerifiedProgram& program : made.programs) {
    std::vector<bpf::Slot>& slots = programs.emplace_back();
    for (const host::VerifiedProgram::Function& function : program.functions)
      slots.append_range(function.slots);
  }
  return programs;
} catch (const bpf::Inexpressible&) {
  return std::nullopt;
}

std::optional<Divergence> Oracle::check_as_prepared(const CompiledCase& compiled,
                                                    const WantsUnicorn& wants_unicorn) {
  auto divergence = first_divergence(compiled, wants_unicorn);
  if (divergence) divergence->is_through_verifier = compiled.rewritten || compiled.steps;
  return divergence;
}

std::optional<Divergence> Oracle::run_inputs(const CompiledCase& compiled,
                                             emulator::Emulator& emulator) {
  for (std::size_t input = 0; input < compiled.test_case->inputs.size(); ++input) {
    const TracePair traces = run_input(emulator, compiled, compiled.code.value(), input, layout_);
    if (auto divergence = compare(traces).divergence) return divergence;
    if (auto failure = check_fault_reports(traces, jit())) return std::move(failure->divergence);
    if (auto divergence = check_mitigation(traces, layout_.features)) return divergence;
  }
  return std::nullopt;
}

std::optional<Divergence> Oracle::run_quickly(const CompiledCase& compiled,
                                              const WantsUnicorn& wants_unicorn) {
  emulator::Emulator& concrete = runner_.load(compiled, Detail::quick);
  const auto quick = run_inputs(compiled, concrete);
  const bool has_given_up = concrete.has_given_up();
  const bool is_sampled = runner_.takes_sample();
  if (!quick && !(wants_unicorn && wants_unicorn()) && !has_given_up && !is_sampled)
    return std::nullopt;
  auto judged = run_inputs(compiled, runner_.load(compiled, Detail::events));
  if (!has_given_up) require_agreement(*compiled.test_case, quick, judged);
  return judged;
}

std::optional<Divergence> Oracle::first_divergence(const CompiledCase& compiled,
                                                   const WantsUnicorn& wants_unicorn) {
  if (compiled.steps && compiled.steps->failure) return compiled.steps->failure->divergence;
  if (compiled.jit_failure) return divergence_for(*compiled.jit_failure);
  if (!compiled.code) return std::nullopt;
  if (auto divergence = compiled.is_quick
                            ? run_quickly(compiled, wants_unicorn)
                            : run_inputs(compiled, runner_.load(compiled, Detail::events)))
    return divergence;
  if (auto failure = check_code(compiled, *compiled.code, jit())) {
    failure->divergence.needs_no_run = true;
    return std::move(failure->divergence);
  }
  // Images are checked last, so that a known flaw in one cannot hide a failure of the run.
  auto flaw = check_images(*compiled.test_case, *compiled.code, jit());
  // Freeing comes after all that reads the code, and a known flaw in an image must not hide it.
  if (const auto failure = compiled.rewritten ? jit().unload() : std::nullopt)
    return divergence_for(*failure);
  if (flaw) flaw->needs_no_run = true;
  return flaw;
}

TracePair Oracle::trace_input(const CompiledCase& compiled, std::size_t input) {
  return run_input(runner_.load(compiled, Detail::steps), compiled, compiled.code.value(), input,
                   layout_);
}

std::optional<Word> Oracle::returned_by(const CompiledCase& compiled) {
  if (!compiled.code) return std::nullopt;
  const TracePair traces =
      run_input(runner_.load(compiled, Detail::events), compiled, *compiled.code, 0, layout_);
  const emulator::Event& last = traces.execution.events.back();
  if (last.type != emulator::Event::Type::ret) return std::nullopt;
  return traces.execution.snapshots[last.snapshot].registers[0];
}

Oracle::Result Oracle::result_of(const bpf::Case& test_case, unsigned bits) {
  const CompiledCase compiled = prepare(test_case);
  if (!compiled.code && !compiled.jit_failure) return Result::right;
  const auto result = returned_by(compiled);
  if (!result) return Result::none;
  const bpf::Value expected = compiled.reference.traces[0].result;
  return expected.is_number() && zero_extend(*result ^ expected.bits, bits) != 0 ? Result::wrong
                                                                                 : Result::right;
}

}  // namespace jitcheck::oracle
