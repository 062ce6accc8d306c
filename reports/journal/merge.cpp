#include "reports/journal/merge.hpp"

#include "reports/journal/journal.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"

namespace jitcheck::journal {
namespace {

using RecordCounts = std::map<std::string, std::uint64_t>;  // by run, with the run's own record

// Calls `visit(run, run_record, type, payload)` for each record but a run's repeated one.
Scan scan_runs(const fs::path& file, const auto& visit) {
  std::set<std::string> seen;
  std::string run, run_record;
  return scan_frames(file, [&](std::uint32_t type, std::string_view payload) {
    if (const auto record = type == kRunType ? decode(type, payload) : std::nullopt) {
      run = std::get<RunRecord>(*record).id;
      run_record = payload;
      if (!seen.insert(run).second) return;
    }
    visit(run, run_record, type, payload);
  });
}

void copy_missing_files(const fs::path& source, const fs::path& target) {
  for (const char* name : {kFindingsDirectory, kFixedDirectory, kBaselineDirectory,
                           kCorpusDirectory, kUncheckedDirectory}) {
    if (!fs::exists(source / name)) continue;
    for (const fs::path& file : files_below(source / name)) {
      const fs::path copy = target / file.lexically_relative(source);
      if (fs::exists(copy) || file.extension() == kPartialExtension) continue;
      // A run that is going on may have moved it.
      if (const auto content = read_file_if_present(file)) write_file(copy, *content);
    }
  }
}

// Records are copied as they are, so those of a later version survive.
void copy_missing_records(const fs::path& source, FrameWriter& writer, RecordCounts& held) {
  RecordCounts passed;
  std::string last_run;
  const Scan scan = scan_runs(source, [&](const std::string& run, const std::string& run_record,
                                          std::uint32_t type, std::string_view payload) {
    if (++passed[run] <= held[run]) return;
    if (run != last_run && type != kRunType) writer.append(kRunType, run_record);
    writer.append(type, payload);
    last_run = run;
    ++held[run];
  });
  if (scan.damaged_bytes == 0) return;
  say(std::format("{}: warning: {} damaged bytes are skipped", source.string(),
                  scan.damaged_bytes));
  // The merged journal is whole, so it must remember that something may be lost.
  const Record gap = GapRecord{std::format("{} is damaged", source.string())};
  if (!last_run.empty()) writer.append(type_of(gap), encode(gap));
}

}  // namespace

void merge_directories(const std::vector<fs::path>& sources, const fs::path& target) {
  for (const fs::path& source : sources) scan_frames(journal_in(source), [](auto...) {});
  const DirectoryLock claim(target);
  const fs::path file = target / kJournalFile;
  RecordCounts held;
  const auto count = [&](const std::string& run, const auto&...) { ++held[run]; };
  FrameWriter writer(file, fs::exists(file) ? scan_runs(file, count).end : 0);
  for (const fs::path& source : sources) {
    // Files are copied before the records that name them, and once more afterwards in case a
    // running campaign has added some.
    copy_missing_files(source, target);
    copy_missing_records(source / kJournalFile, writer, held);
    copy_missing_files(source, target);
  }
  writer.flush_to_disk();
}

}  // namespace jitcheck::journal
