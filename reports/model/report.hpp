// Plain records of what a command found. They are all that the text and the JSON are made from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/model/campaign.hpp"
#include "reports/model/coverage.hpp"
#include "reports/model/finding.hpp"
#include "reports/model/listing.hpp"
#include "reports/model/tree.hpp"

namespace jitcheck {

struct CaseRecord {
  enum class Status : std::uint8_t { pass, fail, skipped, error };
  std::string name;
  Status status = Status::pass;
  std::string reason;
};

const char* name_of(CaseRecord::Status status);

// A program from a file that is no case.
struct ImportRecord {
  std::string name, format;
  std::size_t instructions = 0, reached = 0, inputs = 0;
  std::vector<std::string> notes;  // on what was guessed
};

struct RuleRecord {
  enum class Status : std::uint8_t { proved, refuted, unknown, error };
  std::string name;
  Status status = Status::proved;
  double seconds = 0;
  std::size_t paths = 0;
  std::string doubt;                  // why some of its inputs are neither proved nor refuted
  std::vector<std::string> findings;  // their ids
  bool is_reused = false;
  std::string remark;  // of a user's program: how far the proof goes, or where it fails
};

const char* name_of(RuleRecord::Status status);

struct FuzzRecord {
  std::uint64_t seed = 0;
  std::uint64_t programs = 0;
  std::uint64_t executions = 0;
  double seconds = 0;
  double cpu_seconds = 0;
};

// What a change did, beside the new findings, which are what it broke.
struct ReviewRecord {
  std::string base;
  std::vector<std::string> fixed;  // the ids of findings that only the base has
  std::size_t changed_lines = 0;   // of code
  std::vector<Site> not_reached;
  std::size_t deleted_lines = 0;
  std::vector<Site> deleted_not_reached;  // in the base
  std::vector<std::string> unrelated;     // changed functions and files that cannot bear on the JIT
  // Programs that the base loads and the tree's analysis rejects: for each reason, that and a case.
  std::vector<std::string> newly_rejected;
};

// One of a series.
struct CommitRecord {
  enum class Status : std::uint8_t { pass, fail, error, not_checked };
  std::string name;
  Status status = Status::pass;
  std::string reason;
  std::vector<std::string> broke, fixed;  // ids
};

const char* name_of(CommitRecord::Status status);

struct ExportRecord {
  std::string format, text;
  std::string path;  // empty if it goes to standard output
  bool shows_failure = false;
  std::vector<std::string> warnings;
};

struct ConfirmRecord {
  enum class Status : std::uint8_t { not_reproduced, reproduced, rejected };
  Status status = Status::not_reproduced;
  std::string reason;
  std::string log;  // of the verifier, or of a kernel that died
  std::string ran;  // the variant that showed it, as a case
};

const char* name_of(ConfirmRecord::Status status);

enum class ExitStatus : std::uint8_t {
  clean = 0,
  failure = 1,
  error = 2,
  not_checked = 3,
  bisect_skip = 125
};

// check/verdict.hpp decides it.
struct Verdict {
  ExitStatus outcome = ExitStatus::error;
  ExitStatus exit_status = ExitStatus::error;  // differs for `report`, `merge` and `run --bisect`
  std::string line;
};

// With more, the text lists them above the verdict.
constexpr std::size_t kMostGapsInVerdict = 3;

struct Report {
  std::string kernel;  // its version, and what was applied to it
  std::string commit;  // empty outside git
  std::vector<FindingRecord> findings;
  std::vector<FindingRecord> fixed;    // earlier ones, or the base's, whose cases pass
  std::vector<FindingRecord> not_run;  // earlier ones of which this tree shows nothing either way
  std::optional<std::string>
      conclusion;  // of a command that has succeeded once it has written this
  std::optional<std::vector<ListingRecord>> listing;
  std::vector<ImportRecord> imports;
  std::optional<ExportRecord> exported;
  std::optional<ConfirmRecord> confirmation;
  std::optional<std::vector<CaseRecord>> cases;  // for commands that are judged by their cases
  std::optional<std::vector<RuleRecord>> rules;
  std::optional<std::vector<std::string>> rule_names;  // all that `prove --list` has to say
  std::optional<FuzzRecord> fuzzing;
  std::optional<CoverageRecord> coverage;
  std::optional<ReviewRecord> review;
  std::optional<std::vector<CommitRecord>> commits;
  std::optional<std::vector<DiffRecord>> diffs;
  bool sums_up_diffs = false;
  std::optional<CampaignRecord> campaign;  // all that a directory's journal says
  std::vector<std::string> unmet;          // what --expect-fixed has not got
  std::vector<std::string> run_errors;     // for `report`: what ended a run with exit status 2
  bool serves_bisect = false;
  std::optional<TreeRecord> tree;        // all that `info` has to say
  std::optional<std::string> printout;   // all that `probe` has to say, as text or as JSON
  std::vector<std::string> not_checked;  // the functions and opcodes among the gaps
  std::vector<std::string> gaps;         // what should have been checked and was not
  std::vector<std::string> caveats;      // what the user has left out of the run, or waived
  std::vector<std::string> waived;       // the names that would have been in `not_checked`
  std::vector<std::string> options_not_honoured;  // of --config
  std::vector<std::string> applied;               // the subjects of the patches
  std::optional<std::string> error;               // why the command could not do its job
  Verdict verdict;

  // Whether only known bugs refute it, and all its other paths are proved.
  [[nodiscard]] bool is_proved_apart_from_known(const RuleRecord& rule) const;
  [[nodiscard]] const CommitRecord* first_bad_commit() const;
  [[nodiscard]] std::size_t count(CaseRecord::Status status) const;
};

}  // namespace jitcheck
