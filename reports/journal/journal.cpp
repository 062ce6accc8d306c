#include "reports/journal/journal.hpp"

#include <ctime>
#include <random>

#include "support/error.hpp"
#include "support/format.hpp"

namespace jitcheck::journal {

fs::path journal_in(const fs::path& directory) {
  if (!fs::exists(directory)) throw InputError("{}: no such directory", directory.string());
  if (!fs::exists(directory / kJournalFile)) {
    throw InputError(
        "{}: there is no journal here; name the --out directory of check, fuzz or prove",
        directory.string());
  }
  return directory / kJournalFile;
}

Journal::Journal(const fs::path& directory) : claim_(std::make_unique<DirectoryLock>(directory)) {
  const fs::path file = directory / kJournalFile;
  file_ = std::make_unique<FrameWriter>(file, fs::exists(file) ? history_.read(file).end : 0);
}

void Journal::begin(RunRecord run) {
  std::random_device device;
  run.id = std::format("{:08x}{:08x}{:08x}", device(), device(), device());
  run.started = std::time(nullptr);
  for (const Lineage& each : history_.lineages) run.follows.push_back(each.run.id);
  add(std::move(run));
}

void Journal::add(Record record, Durability durability) {
  if (file_) file_->append(type_of(record), encode(record));
  if (file_ && durability == Durability::on_disk) file_->flush_to_disk();
  history_.add(std::move(record));
}

}  // namespace jitcheck::journal
