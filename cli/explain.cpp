#include "check/input.hpp"
#include "cli/commands.hpp"
#include "oracle/compare/listing.hpp"
#include "probe/hosted/watch.hpp"
#include "triage/blame/diagnose.hpp"

namespace jitcheck::cli {

namespace {

void add_locals(std::vector<Blame>& blames, const bpf::Case& test_case, check::Run& run) {
  const auto lowered = run.oracle().prepare(test_case).lowered;
  const probe::Compiling job{run.trees().tree, run.trees().title, test_case, lowered};
  for (Blame& blame : blames) {
    for (const probe::Reading& local : probe::locals_at(job, blame.site, blame.address))
      blame.locals.push_back({local.name, local.type, local.text});
  }
}

}  // namespace

Report explain_command(const check::Options& options) {
  const check::Input input(options.file, options);
  check::Run run(options);
  oracle::Oracle& oracle = run.oracle();
  const bpf::Case test_case = input.case_for(run);
  const auto failure = examine(oracle, test_case);
  Report& report = run.report();
  report.listing = make_listing(test_case, failure, oracle);
  if (const auto reason = oracle.prepare(test_case).reason_to_skip) {
    report.conclusion = std::format("the case is skipped on {}: {}", report.kernel, *reason);
  } else {
    report.conclusion =
        std::format("the case {} on {}", failure ? "fails" : "passes", report.kernel);
  }
  if (!failure) {
    if (options.locals)
      *report.conclusion += "; no line is to blame, so there are no locals to show";
    return run.finish();
  }
  report.findings = {run.record(run.triage().classify(test_case, *failure), options.file)};
  if (options.locals && test_case.attachments)
    *report.conclusion += "; locals are not shown for a case with attachments";
  if (options.locals && !test_case.attachments)
    add_locals(report.findings[0].blames, test_case, run);
  return run.finish();
}

}  // namespace jitcheck::cli
