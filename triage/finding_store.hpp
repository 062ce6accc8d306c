// Keeps the findings of a run in the output directory.
#pragma once

#include "reports/journal/journal.hpp"
#include "triage/grouping.hpp"

namespace jitcheck::triage {

// The findings of a run. Each is on disk, as a case and in the journal, before it is announced.
class FindingStore {
 public:
  struct Setting {
    fs::path out;
    std::string tree_options;  // that name the tree in a shell command
    bool fails_fast = false;
    bool owns_directory = false;  // else it removes no file there
  };

  // The journal's run must have begun.
  FindingStore(Setting setting, oracle::Oracle& oracle, Triage& triage, Grouper grouper,
               journal::Journal& journal);

  // Returns the id of the finding that explains it.
  std::string add(const bpf::Case& test_case, const oracle::Failure& failure,
                  bool minimizes = true);
  // Adds its failure, if it has one and the store is not closed.
  void try_case(const bpf::Case& test_case);
  // One that no program can show.
  void add_caseless(FindingRecord finding);
  // One of the base, whose case passes on this tree.
  void add_fixed(const Finding& finding, const std::string& part_of);

  // Runs the cases of earlier runs, fixed ones too, and marks each as it now stands.
  void replay_earlier();
  // Marks as fixed what once refuted this rule with no case, and does not now.
  void mark_fixed_if_proved(const RuleRecord& rule);

  // Null unless it fails in this run.
  [[nodiscard]] const FindingRecord* find(const std::string& id) const;
  // New and known bugs.
  [[nodiscard]] std::pair<std::size_t, std::size_t> tally() const;
  // Whether --fail-fast has what it was waiting for.
  [[nodiscard]] bool is_closed() const { return setting_.fails_fast && tally().first != 0; }

  // Adds the findings to the report. A bug that is new in this directory takes the id of its
  // simplest case.
  void finish(Report& report);

  [[nodiscard]] oracle::Oracle& oracle() { return oracle_; }
  [[nodiscard]] Triage& triage() { return triage_; }
  [[nodiscard]] journal::Journal& journal() { return journal_; }

 private:
  using State = journal::Entry::State;

  [[nodiscard]] const journal::Entry* entry_of(const std::string& id) const;
  [[nodiscard]] const Finding& lead_of(const Bug& bug, bool is_final) const;
  [[nodiscard]] journal::Entry entry_for(const Finding& finding, const fs::path& path) const;
  void regroup(bool is_final);
  void keep(const Finding& finding, const std::string& part_of);
  void write(const journal::Entry& entry);
  void mark(journal::Entry entry, State state, const std::string& part_of);
  void replay(const journal::Entry& entry, std::map<std::string, std::string>& explained);

  Setting setting_;
  oracle::Oracle& oracle_;
  Triage& triage_;
  Grouper grouper_;
  journal::Journal& journal_;
  std::string tree_;
  std::set<std::string> earlier_leads_;          // ids that stood for a bug when this run began
  std::set<std::string> current_;                // that this run has seen fail, or become fixed
  std::map<std::string, oracle::Cause> causes_;  // of all that the triage has held
};

}  // namespace jitcheck::triage
