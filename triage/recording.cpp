#include "triage/recording.hpp"

#include "arm64/disassembly.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/reference/verifier/form_rules.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::triage {
namespace {

Consequence consequence_of(const oracle::Divergence& divergence) {
  if (divergence.kind == FindingKind::refusal) return Consequence::refusal;
  if (divergence.is_word_illegal) return Consequence::encoding;
  return divergence.symptom == oracle::Divergence::Symptom::value ? Consequence::wrong_value
                                                                  : Consequence::memory_or_control;
}

// Nobody can load a case with a part that only the kernel makes. But if the rest keeps the
// verifier's rules, the kernel makes it from a program that it accepts.
std::optional<bool> is_accepted(const Finding& finding) {
  if (!kernel_made_part(finding.test_case)) return finding.verifier.accepts;
  return forecast_verifier(finding.test_case).rejection ? std::nullopt : std::optional(true);
}

}  // namespace

FindingRecord record_of(const Finding& finding, const fs::path& case_path,
                        const bpf::KernelOptions& options) {
  const oracle::Failure& failure = finding.failure;
  bpf::Machine machine = finding.test_case.machine;
  machine.options.reset();
  auto settings = print_machine(machine);
  settings.insert(settings.begin(), "options: " + bpf::print_options(options));
  std::vector<Blame> blames = failure.blames;
  for (Blame& blame : blames) blame.assembly = blame.word ? arm64::disassemble(*blame.word) : "";
  return {.id = failure.id(),
          .kind = failure.divergence.kind,
          .novelty = finding.novelty,
          .case_path = case_path,
          .instructions = finding.test_case.slot_count(),
          .message = failure.divergence.message,
          .origin = failure.origin,
          .blames = std::move(blames),
          .note = finding.test_case.note,
          .fixed_by = finding.test_case.fixed_by,
          .expected = failure.divergence.expected,
          .actual = failure.divergence.actual,
          .consequence = consequence_of(failure.divergence),
          .is_accepted = is_accepted(finding),
          .verifier_remark = finding.verifier.remark,
          .verifier_log = finding.verifier.log,
          .configuration = join(settings, ", ")};
}

std::string case_text(const Finding& finding) {
  bpf::Case saved = finding.test_case;
  if (saved.note.empty()) saved.note = finding.failure.divergence.message;
  return print_case(saved);
}

}  // namespace jitcheck::triage
