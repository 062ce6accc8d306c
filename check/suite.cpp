#include "check/suite.hpp"

#include <fnmatch.h>

#include "check/run.hpp"
#include "kernel/hosted/test_module.hpp"
#include "support/parallel.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::check {
namespace {

class Suite {
 public:
  explicit Suite(Run& run)
      : run_(run), module_(run.trees().tree, run.oracle().layout().features.numbering) {}

  std::vector<CaseRecord> run() {
    const auto selected = select();
    say(std::format("running {} of {}", counted(selected.size(), "test"), run_.trees().title));
    // With --fail-fast, a verdict should not wait for all tests.
    const std::size_t batch =
        run_.options().fail_fast ? kBatchForAJob * run_.options().jobs : selected.size();
    std::vector<Record> records;
    while (records.size() < selected.size() && !run_.store().is_closed()) {
      const auto rest = std::span(selected).subspan(records.size());
      run_batch(rest.first(std::min(batch, rest.size())), records);
    }
    return records;
  }

 private:
  using Record = CaseRecord;
  static constexpr std::size_t kBatchForAJob = 32;

  void run_batch(std::span<const unsigned> tests, std::vector<Record>& records) {
    const auto results = map_in_forks(tests.size(), run_.options().jobs, [&](std::size_t index) {
      const Record record = run_test(tests[index], false);
      return std::to_string(static_cast<int>(record.status)) + record.reason;
    });
    for (std::size_t index = 0; index < results.size() && !run_.store().is_closed(); ++index) {
      const std::string& name = module_.names()[tests[index]];
      const auto& text = results[index];
      records.push_back(
          text ? Record{name, static_cast<Record::Status>((*text)[0] - '0'), text->substr(1)}
               : Record{name, Record::Status::error, name + ": jitcheck died on this test"});
      if (records.back().status == Record::Status::fail) run_test(tests[index], true);
    }
  }

  [[nodiscard]] std::vector<unsigned> select() const {
    const auto& names = module_.names();
    const auto& globs = run_.options().tests;
    // Some test names have brackets, so a name also matches itself as plain text.
    const auto matches = [](const std::string& glob, const std::string& name) {
      return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
    };
    for (const std::string& glob : globs) {
      if (std::ranges::none_of(names, [&](const std::string& name) { return matches(glob, name); }))
        throw InputError("--test: {} matches none of the {} in lib/test_bpf.c", excerpt(glob),
                         counted(names.size(), "test"));
    }
    std::vector<unsigned> selected;
    for (unsigned index = 0; index < names.size(); ++index) {
      if (globs.empty() || std::ranges::any_of(globs, [&](const std::string& glob) {
            return matches(glob, names[index]);
          }))
        selected.push_back(index);
    }
    return selected;
  }

  Record run_test(unsigned index, bool keeps_findings) try {
    auto [runs, failure] = module_.make(index);
    if (failure) return {"", Record::Status::fail, *failure};
    for (host::TestModule::Subtest& each : runs) {
      Record record = run_once(each, keeps_findings);
      if (record.status != Record::Status::pass) return record;
    }
    return {};
  } catch (const InputError& reason) {
    return {"", Record::Status::skipped, reason.what()};
  } catch (const std::exception& error) {
    return {"", Record::Status::error, error.what()};
  }

  // Gives the case an input for each run, with memory as the run before has left it.
  bpf::Value chain_runs(bpf::Case& test_case, std::size_t runs) {
    bpf::Case state = test_case;
    for (test_case.inputs.clear(); test_case.inputs.size() < runs;) {
      test_case.inputs.push_back({.regions = {{0, state.regions[0].bytes}}});
      state = triage::with_memory_at(state, run_.oracle().layout().features, bpf::kMaxSteps)
                  .value_or(state);
    }
    std::uint32_t result = 0;
    std::memcpy(&result, state.regions[0].bytes.data(),
                std::min(sizeof result, state.regions[0].bytes.size()));
    return bpf::Value::number(result);
  }

  Record run_once(host::TestModule::Subtest& run, bool keeps_findings) {
    oracle::Oracle& oracle = run_.oracle();
    const auto in_memory = run.runs_into_memory != 0
                               ? std::optional(chain_runs(run.test_case, run.runs_into_memory))
                               : std::nullopt;
    const oracle::CompiledCase compiled = oracle.prepare(run.test_case);
    if (compiled.reason_to_skip) return {"", Record::Status::skipped, *compiled.reason_to_skip};
    const bpf::Value result = in_memory.value_or(compiled.reference.traces[0].result);
    if (const auto divergence = oracle.check(compiled)) {
      if (keeps_findings)
        run_.store().add(run.test_case, diagnose(oracle, run.test_case, *divergence));
      return {"", Record::Status::fail, divergence->message};
    }

    if (!result.is_number())
      return {"", Record::Status::skipped,
              "its result is undefined, or depends on where the stack lies"};
    if (zero_extend(result.bits, 32) == run.result) return {};
    return {"", Record::Status::fail,
            std::format("the test expects {:#x}, but the interpreter and the JIT give {:#x}",
                        run.result, zero_extend(result.bits, 32))};
  }

  Run& run_;
  host::TestModule module_;
};

}  // namespace

Report run_suite(const Options& options) {
  Run run(options, Journaling::off, oracle::Ways::direct_only);
  run.report().cases = Suite(run).run();
  return run.finish();
}

}  // namespace jitcheck::check
