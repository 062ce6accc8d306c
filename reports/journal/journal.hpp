// Writes the journal of an output directory. docs/journal.md has its format.
#pragma once

#include <memory>

#include "reports/journal/history.hpp"

namespace jitcheck::journal {

// What an output directory holds.
constexpr const char* kJournalFile = "journal";
constexpr const char* kFindingsDirectory = "findings";
constexpr const char* kFixedDirectory = "fixed";
constexpr const char* kBaselineDirectory = "baseline";
constexpr const char* kCorpusDirectory = "corpus";
constexpr const char* kUncheckedDirectory = "unchecked";

// Throws InputError if the directory has none.
fs::path journal_in(const fs::path& directory);

// The one writer of an output directory.
class Journal {
 public:
  // One that is kept in memory only.
  Journal() = default;
  // Throws InputError if another process has the directory.
  explicit Journal(const fs::path& directory);

  // Gives the run its id and time, and makes it follow all that is there.
  void begin(RunRecord run);
  void add(Record record, Durability durability = Durability::cached);

  // Of the run that has begun.
  [[nodiscard]] const Lineage& now() const { return history_.lineages.back(); }

 private:
  std::unique_ptr<DirectoryLock> claim_;
  std::unique_ptr<FrameWriter> file_;
  History history_;
};

}  // namespace jitcheck::journal
