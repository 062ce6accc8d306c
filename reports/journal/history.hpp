// What a journal's records add up to. Its size does not grow with their number.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "reports/journal/framing.hpp"
#include "reports/journal/records.hpp"

namespace jitcheck::journal {

// Progress at even steps, which widen as it gets longer.
class Timeline {
 public:
  void add(const ProgressRecord& progress);
  [[nodiscard]] const std::vector<ProgressRecord>& points() const { return points_; }

 private:
  std::vector<ProgressRecord> points_;
  double step_ = 0;
};

// A run, with the findings, proofs and totals of the earlier runs on its directory.
struct Lineage {
  RunRecord run;
  bool has_ended = false;
  std::map<std::string, Entry> entries;
  ProgressRecord earlier, latest;  // the totals of the runs before it, and its own
  std::vector<Timeline> timelines;
  // These hold for the run's tree.
  std::set<std::string> planned_rules;
  std::map<std::string, RuleRecord> rules;
  std::optional<CoverageRecord> coverage;
  // These are of the run alone.
  std::vector<GapRecord> gaps;
  std::vector<CaveatRecord> caveats;
  std::optional<ReviewRecord> review;
  FailureRecord failure;

  // Adds what another run has found. Where the two disagree, the worse result is kept.
  void absorb(Lineage other);
};

class History {
 public:
  // Says each of its warnings. Throws InputError.
  Scan read(const fs::path& file);
  void add(Record record);

  // The runs that no later run has taken over. There is one, unless directories were merged. The
  // one that the latest record belongs to comes last.
  std::vector<Lineage> lineages;
  std::uint64_t run_count = 0, worker_count = 0;
  std::deque<RunRecord> runs;  // the latest
  std::deque<WorkerRecord> workers;
  std::vector<std::string> warnings;
  bool is_damaged = false;  // so a finding or a gap may be lost

 private:
  Lineage& current();
  void warn_once(const char* topic, std::string text);
  void take(RunRecord run);
  void take(WorkerRecord worker);
  void take(ProgressRecord progress);
  void take(const PlanRecord& plan);
  void take(RuleRecord rule);
  void take(Entry entry);
  void take(CoverageRecord coverage) { current().coverage = std::move(coverage); }
  void take(ReviewRecord review) { current().review = std::move(review); }
  void take(GapRecord gap) { current().gaps.push_back(std::move(gap)); }
  void take(CaveatRecord caveat) { current().caveats.push_back(std::move(caveat)); }
  void take(FailureRecord failure) { current().failure = std::move(failure); }
  void take(EndRecord /*end*/) { current().has_ended = true; }

  std::set<std::string_view> warned_;
};

}  // namespace jitcheck::journal
