// A finding as reports show it and the journal stores it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/model/site.hpp"
#include "support/word.hpp"

namespace jitcheck {

// The journal stores these enums as numbers, so add new values at the end.
enum class FindingKind : std::uint8_t { mismatch, abi, illegal_code, crash, hang, refusal, rule };
enum class Novelty : std::uint8_t { is_new, fails_at_base, in_baseline };
// What the bug can do to a kernel, from the worst to the mildest.
enum class Consequence : std::uint8_t { memory_or_control, wrong_value, refusal, encoding };

const char* name_of(FindingKind kind);
const char* name_of(Consequence consequence);

// A line of the JIT that had a part in a failure.
struct Blame {
  std::string role;
  Site site;
  std::optional<std::uint32_t> word;  // the A64 instruction that the line emitted
  Word address = 0;                   // of that word
  std::vector<Site> callers;          // innermost first
  bool is_earlier = false;            // the word comes before the instruction at fault
  std::string assembly;               // the word, disassembled; set only in a FindingRecord

  struct Local {
    std::string name, type, value;
  };
  std::vector<Local> locals;  // their values as the line started; only for explain --locals
};

struct FindingRecord {
  std::string id;
  FindingKind kind = FindingKind::mismatch;
  Novelty novelty = Novelty::is_new;
  std::string case_path;  // empty where no program can show it
  std::size_t instructions = 0;
  std::string message;
  std::string origin;
  std::vector<Blame> blames;
  std::string note;  // of a known bug
  std::string fixed_by;
  std::string expected, actual;
  Consequence consequence = Consequence::encoding;
  // Whether the tree's verifier accepts its case. There is no answer if it has not been asked, or
  // cannot be given the case.
  std::optional<bool> is_accepted;
  std::string verifier_remark, verifier_log;
  std::string configuration;
  std::string replay;                 // a shell command
  std::vector<std::string> cures;     // the hunks of the change without which its case passes
  std::string listing;                // as `explain` prints it; empty for a long case
  std::string rule;                   // the rule that it refutes, if it has no case
  std::vector<FindingRecord> others;  // the other ways in which its bug shows

  [[nodiscard]] bool is_new() const { return novelty == Novelty::is_new; }
};

// The finding that has this id, or lists it among its others. Null if there is none.
const FindingRecord* bug_with(const std::vector<FindingRecord>& findings, const std::string& id);

// Puts new findings first. Within each group, those that the verifier accepts come first, and then
// the worst consequence.
void sort_findings(std::vector<FindingRecord>& findings);

}  // namespace jitcheck
