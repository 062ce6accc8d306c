#include "check/input.hpp"
#include "cli/commands.hpp"
#include "support/interrupt.hpp"
#include "support/progress.hpp"
#include "support/supervisor.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/recording.hpp"

namespace jitcheck::cli {

Report minimize_command(const check::Options& options) {
  const check::Input input(options.file, options);
  check::Run run(options);
  const bpf::Case test_case = input.case_for(run);
  const auto failure = examine(run.oracle(), test_case);
  if (!failure) {
    throw InputError("{}: there is nothing to minimize, as on {} {}", options.file,
                     run.trees().title,
                     run.oracle().prepare(test_case).reason_to_skip.value_or(
                         "the JIT agrees with the interpreter"));
  }
  const char* unit = test_case.attachments ? "step" : "instruction";
  const InterruptWatch interrupt;
  triage::Finding finding = run.triage().classify(test_case, *failure);
  // A pipe or a device cannot take back an earlier case, so it gets only the last.
  const bool is_printed = options.output_is_stdout;
  const bool can_rewrite = !is_printed && !fs::is_other(options.output);
  const auto save = [&](const triage::Finding& best) {
    if (can_rewrite) write_supervised_output(options.output, triage::case_text(best));
    show_status(std::format("minimizing: {}", counted(best.test_case.size(), unit)));
  };
  save(finding);
  run.triage().minimize(
      finding, {.is_bounded = false, .should_stop = acknowledge_interrupt, .on_progress = save});
  if (is_printed) run.report().printout = triage::case_text(finding);
  if (!is_printed) write_supervised_output(options.output, triage::case_text(finding));
  clear_status();
  run.report().findings = {run.record(finding, options.output)};
  run.report().conclusion = std::format(
      "{} {} to {}, in {}",
      InterruptWatch::was_interrupted() ? "interrupted after going from" : "minimized from",
      counted(test_case.size(), unit), finding.test_case.size(), options.output);
  return run.finish();
}

}  // namespace jitcheck::cli
