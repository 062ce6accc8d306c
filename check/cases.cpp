#include "check/cases.hpp"

#include "check/confinement.hpp"
#include "check/corpus.hpp"
#include "check/input.hpp"
#include "oracle/compare/drift.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/presence.hpp"

namespace jitcheck::check {
namespace {

using Status = CaseRecord::Status;

std::optional<std::string> unexpected_result(const oracle::CompiledCase& compiled) {
  for (std::size_t index = 0; index < compiled.reference.traces.size(); ++index) {
    const auto& expected = compiled.test_case->inputs[index].expected_result;
    const bpf::Value result = compiled.reference.traces[index].result;
    if (!expected || (result.is_number() && result.bits == *expected)) continue;
    return std::format(
        "the file expects {:#x} for input {}, but the interpreter gives {}", *expected, index + 1,
        result.is_number() ? std::format("{:#x}", result.bits) : "no defined number");
  }
  return std::nullopt;
}

CaseRecord run_case(const std::string& name, const bpf::Case& test_case, Run& run) {
  oracle::Oracle& oracle = run.oracle();
  const oracle::CompiledCase compiled = oracle.prepare(test_case);
  if (const auto divergence = oracle.check(compiled)) {
    const oracle::Failure failure = diagnose(oracle, test_case, *divergence);
    if (const auto form = drift_behind(test_case, failure, oracle))
      return {name, Status::skipped,
              std::format("it fails only on jitcheck's own lowering of {}", *form)};
    run.store().add(test_case, failure);
    return {name, Status::fail, divergence->message};
  }
  if (auto reason = unexpected_result(compiled)) return {name, Status::fail, std::move(*reason)};
  return {name, compiled.reason_to_skip ? Status::skipped : Status::pass,
          compiled.reason_to_skip.value_or("")};
}

// A bad file does not keep the others from running.
void run_file(const std::string& name, Run& run, std::vector<CaseRecord>& records) try {
  for (const NamedCase& each : Input(name, run.options()).cases_for(run)) {
    records.push_back(each.reason_to_skip
                          ? CaseRecord{each.name, Status::skipped, *each.reason_to_skip}
                          : run_case(each.name, each.test_case, run));
  }
} catch (const InputError& error) {
  records.push_back({name, Status::error, error.what()});
}

// Another failure may hide the one that is looked for, so such a commit is neither good nor bad.
Report bisect(const std::string& name, const Options& options) {
  const Input input(name, options);
  Series series = read_series_and_confine(options);
  series.base.reset();
  Run run(options, series, series.steps.back(), Journaling::off);
  const bpf::Case test_case = input.case_for(run);
  const auto [status, reason] = triage::presence_in(run.oracle(), test_case);
  CaseRecord record{name, Status::skipped, reason};
  if (status == Presence::Status::present) {
    record = {name, Status::fail, reason};
  } else if (status == Presence::Status::absent) {
    const auto unexpected = unexpected_result(run.oracle().prepare(test_case));
    record = {name, unexpected ? Status::skipped : Status::pass, unexpected.value_or("")};
  }
  return {.kernel = run.trees().title,
          .cases = std::vector{record},
          .serves_bisect = true,
          .caveats = series.caveats};
}

}  // namespace

Report run_cases(const Options& options) {
  const auto files = find_cases(options.files);
  if (options.bisect && files.size() != 1)
    throw InputError("--bisect takes one case, not {}", files.size());
  if (options.bisect) return bisect(files[0], options);
  Run run(options);
  std::vector<CaseRecord> cases;
  for (const fs::path& file : files) {
    if (!run.store().is_closed()) run_file(file, run, cases);
  }
  Report report = run.finish();
  report.cases = std::move(cases);
  return report;
}

}  // namespace jitcheck::check
