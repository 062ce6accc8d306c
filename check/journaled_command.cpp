#include "check/journaled_command.hpp"

#include "check/directories.hpp"
#include "check/series.hpp"
#include "reports/journal/journal.hpp"
#include "support/interrupt.hpp"
#include "support/progress.hpp"

namespace jitcheck::check {
namespace {

// If this fails too, as on a full disk, the run has no end record, which is a gap.
void append_to_journal(const Options& options, journal::Record record) try {
  const fs::path directory = get_output_directory(options);
  if (fs::exists(directory / journal::kJournalFile) &&
      !DirectoryLock::is_held_by_another_process(directory))
    journal::Journal(directory).add(std::move(record), Durability::on_disk);
} catch (const std::exception&) {
  return;
}

}  // namespace

void mark_results_as_superseded(const Options& options) {
  append_to_journal(options,
                    journal::GapRecord{"the latest run has not finished building its tree"});
}

Report run_journaled(const Options& options, const std::function<Report()>& command) {
  const InterruptWatch watch;
  mark_results_as_superseded(options);
  try {
    return command();
  } catch (const Interrupted& interrupted) {
    clear_status();
    append_to_journal(options, journal::GapRecord{interrupted.what()});
    return {.kernel = get_kernel_name(options), .gaps = {interrupted.what()}};
  } catch (const std::exception& error) {
    append_to_journal(options, journal::FailureRecord{.error = error.what()});
    throw;
  }
}

}  // namespace jitcheck::check
