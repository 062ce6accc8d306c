// Reports on a journal of a million records.
#include "reports/journal/journal.hpp"

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include "reports/journal/summary.hpp"
#include "reports/render/html.hpp"
#include "reports/render/json.hpp"

namespace jitcheck::journal {
namespace {

void write_long_journal(const fs::path& directory) {
  Journal journal(directory);
  for (std::uint64_t index = 0; index < 1'000'000; ++index) {
    if (index % 1000 == 0) {
      journal.begin({.kernel = "Linux"});
    } else if (index % 10 == 1) {
      journal.add(WorkerRecord{"node", index, index,
                               std::vector<WorkerRecord::Namespace>(kNamespaceNames.size())});
    } else if (index % 10 == 2) {
      journal.add(RuleRecord{"insn/" + std::to_string(index % 4000)});
    } else if (index % 100 == 3) {
      journal.add(Entry{
          {.id = "mismatch-" + std::to_string(index % 5000), .listing = std::string(4000, ' ')}});
    } else {
      journal.add(
          ProgressRecord{.seconds = static_cast<double>(index % 1000), .programs = index % 1000});
    }
  }
}

void report_on_a_million_records(benchmark::State& state) {
  const TemporaryDirectory directory;
  write_long_journal(directory.path());
  while (state.KeepRunning()) {
    const Report report = report_on(directory.path(), {});
    benchmark::DoNotOptimize(reports::as_json(report) + reports::as_html(report));
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) / 1024;
  state.counters["file_MB"] =
      static_cast<double>(fs::file_size(directory.path() / kJournalFile) >> 20);
}
BENCHMARK(report_on_a_million_records)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace jitcheck::journal
