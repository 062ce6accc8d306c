// The journal's types of record, and their fields in order. A later version may add types, and
// fields at the end of a record or structure. It changes and removes none.
#pragma once

#include <string_view>
#include <variant>

#include "reports/model/report.hpp"

namespace jitcheck::journal {

// A finding as it stands. A later entry with its id replaces it.
struct Entry {
  enum class State : std::uint8_t { open, fixed, not_run };
  FindingRecord finding;  // the path of its case is within the directory
  State state = State::open;
  std::string part_of;       // the id of another way in which the same bug shows
  std::string tree;          // on which it last failed
  std::string tree_options;  // that name that tree, as shell text
};

// The rules that make a proof whole, over all shards.
struct PlanRecord {
  std::vector<std::string> rules;
};

// Something that should have been checked and was not.
struct GapRecord {
  std::string text;
  std::vector<std::string> names;
};

struct EndRecord {};

// Something that the user has left out of the run, or has waived. The verdict says so.
struct CaveatRecord {
  std::string text;
  std::vector<std::string> waived;
};

// Why a run has failed, other than by an open finding. A later record of the run replaces it.
struct FailureRecord {
  std::string error;               // that ended it with exit status 2
  std::vector<std::string> unmet;  // expectations, each of which gives exit status 1
};

// A record's type is its index here, plus one.
using Record =
    std::variant<RunRecord, WorkerRecord, ProgressRecord, PlanRecord, RuleRecord, Entry,
                 CoverageRecord, ReviewRecord, GapRecord, EndRecord, CaveatRecord, FailureRecord>;

constexpr std::uint32_t kRunType = 1;
inline std::uint32_t type_of(const Record& record) { return record.index() + 1; }
inline bool is_known_type(std::uint32_t type) { return type - 1 < std::variant_size_v<Record>; }

std::string encode(Record record);

// Nothing if the payload is not of that type, which must be a known one.
std::optional<Record> decode(std::uint32_t type, std::string_view payload);

}  // namespace jitcheck::journal
