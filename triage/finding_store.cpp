#include "triage/finding_store.hpp"

#include <ranges>

#include "bpf/case/parser.hpp"
#include "oracle/compare/listing.hpp"
#include "reports/journal/summary.hpp"
#include "reports/render/finding_text.hpp"
#include "reports/render/listing.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/recording.hpp"

namespace jitcheck::triage {
namespace {

constexpr std::size_t kLongestListed = 500;  // in slots

fs::path path_when_open(const std::string& id, const std::string& part_of) {
  return fs::path(journal::kFindingsDirectory) / (part_of.empty() ? "" : part_of + ".also") /
         (id + ".case");
}

fs::path path_when_fixed(const std::string& id) {
  return fs::path(journal::kFixedDirectory) / (id + ".case");
}

}  // namespace

FindingStore::FindingStore(Setting setting, oracle::Oracle& oracle, Triage& triage, Grouper grouper,
                           journal::Journal& journal)
    : setting_(std::move(setting)),
      oracle_(oracle),
      triage_(triage),
      grouper_(std::move(grouper)),
      journal_(journal),
      tree_(journal.now().run.tree) {
  for (const auto& [id, entry] : journal.now().entries) {
    if (entry.part_of.empty()) earlier_leads_.insert(id);
  }
}

const journal::Entry* FindingStore::entry_of(const std::string& id) const {
  const auto found = journal_.now().entries.find(id);
  return found != journal_.now().entries.end() ? &found->second : nullptr;
}

const FindingRecord* FindingStore::find(const std::string& id) const {
  const journal::Entry* entry = current_.contains(id) ? entry_of(id) : nullptr;
  return entry != nullptr && entry->state == State::open ? &entry->finding : nullptr;
}

std::pair<std::size_t, std::size_t> FindingStore::tally() const {
  std::pair<std::size_t, std::size_t> counts;
  for (const std::string& id : current_) {
    const FindingRecord* finding = find(id);
    if (finding != nullptr && entry_of(id)->part_of.empty())
      ++(finding->is_new() ? counts.first : counts.second);
  }
  return counts;
}

// The old case file is removed only after the journal names the new one, so that a crash loses
// nothing.
void FindingStore::write(const journal::Entry& entry) {
  const journal::Entry* earlier = entry_of(entry.finding.id);
  const fs::path old_path = earlier != nullptr ? earlier->finding.case_path : "";
  if (earlier == nullptr || encode(*earlier) != encode(entry))
    journal_.add(entry, Durability::on_disk);
  if (!setting_.owns_directory || old_path.empty() || old_path == entry.finding.case_path) return;
  std::error_code not_empty;
  fs::remove(setting_.out / old_path);
  if (old_path.parent_path().extension() == ".also")
    fs::remove(setting_.out / old_path.parent_path(), not_empty);
}

journal::Entry FindingStore::entry_for(const Finding& finding, const fs::path& path) const {
  const bpf::KernelOptions options =
      oracle_.jit().build().options_for(finding.test_case.machine.options);
  return {.finding = record_of(finding, path, options),
          .tree = tree_,
          .tree_options = setting_.tree_options};
}

void FindingStore::keep(const Finding& finding, const std::string& part_of) {
  const std::string id = finding.failure.id();
  const auto cures = grouper_.cures_of(finding);
  const FindingRecord* kept = find(id);
  if (kept != nullptr && causes_.contains(id) && kept->novelty == finding.novelty &&
      entry_of(id)->part_of == part_of && kept->cures == cures)
    return;
  const bool is_news = kept == nullptr || kept->novelty != finding.novelty;
  journal::Entry entry = entry_for(finding, path_when_open(id, part_of));
  entry.part_of = part_of;
  entry.finding.cures = cures;
  if (finding.test_case.slot_count() <= kLongestListed)
    entry.finding.listing =
        reports::print_listing(make_listing(finding.test_case, finding.failure, oracle_));
  write_file(setting_.out / entry.finding.case_path, case_text(finding), Durability::on_disk);
  write(entry);
  current_.insert(id);
  causes_[id] = finding.failure.cause;
  if (is_news && part_of.empty() && finding.is_new()) say(reports::headline(entry.finding));
}

void FindingStore::mark(journal::Entry entry, State state, const std::string& part_of) {
  FindingRecord& finding = entry.finding;
  if (state == State::fixed && entry.state != state)
    say(std::format("fixed: {}: {}", finding.id, finding.message));
  if (state == State::open || (state == State::fixed && entry.state != state))
    current_.insert(finding.id);
  if (!finding.case_path.empty() && state != State::not_run) {
    const fs::path path =
        state == State::fixed ? path_when_fixed(finding.id) : path_when_open(finding.id, part_of);
    if (path != finding.case_path)
      write_file(setting_.out / path, read_file(setting_.out / finding.case_path),
                 Durability::on_disk);
    finding.case_path = path;
  }
  entry.state = state;
  entry.part_of = part_of;
  write(entry);
}

// Chooses the finding whose id stands for a bug. An id from an earlier run always keeps that place,
// and one that this run has announced keeps it until the run ends.
const Finding& FindingStore::lead_of(const Bug& bug, bool is_final) const {
  for (const bool must_be_senior : {true, is_final}) {
    for (const Finding* each : bug) {
      const std::string id = each->failure.id();
      const bool leads = must_be_senior ? earlier_leads_.contains(id)
                                        : find(id) != nullptr && entry_of(id)->part_of.empty();
      if (leads && each->novelty == bug[0]->novelty) return *each;
    }
  }
  return *bug[0];
}

void FindingStore::regroup(bool is_final) {
  std::map<std::string, std::string> leads;
  const auto bugs = grouper_.group(triage_.findings(), is_final);
  for (const Bug& bug : bugs) {
    const Finding& lead = lead_of(bug, is_final);
    keep(lead, "");
    for (const Finding* each : bug) {
      leads[each->failure.id()] = lead.failure.id();
      if (each->failure.id() != lead.failure.id()) keep(*each, lead.failure.id());
    }
  }
  // The triage drops a finding once a later one explains it.
  for (const auto& [id, cause] : causes_) {
    const auto heir = std::ranges::find_if(
        triage_.findings(), [&](const Finding& each) { return each.explains(cause); });
    if (!leads.contains(id) && heir != triage_.findings().end())
      mark(*entry_of(id), State::open, leads[heir->failure.id()]);
  }
}

std::string FindingStore::add(const bpf::Case& test_case, const oracle::Failure& failure,
                              bool minimizes) {
  const auto [finding, is_first] = triage_.add(test_case, failure, minimizes);
  if (is_first) regroup(false);
  return finding.failure.id();
}

void FindingStore::try_case(const bpf::Case& test_case) {
  if (const auto failure = is_closed() ? std::nullopt : examine(oracle_, test_case))
    add(test_case, *failure);
}

void FindingStore::add_caseless(FindingRecord finding) {
  const journal::Entry entry{.finding = std::move(finding), .tree = tree_};
  write(entry);
  current_.insert(entry.finding.id);
  if (entry.finding.is_new()) say(reports::headline(entry.finding));
}

void FindingStore::add_fixed(const Finding& finding, const std::string& part_of) {
  journal::Entry entry = entry_for(finding, path_when_fixed(finding.failure.id()));
  entry.state = State::fixed;
  entry.part_of = part_of;
  write_file(setting_.out / entry.finding.case_path, case_text(finding), Durability::on_disk);
  write(entry);
  current_.insert(entry.finding.id);
}

void FindingStore::replay(const journal::Entry& entry,
                          std::map<std::string, std::string>& explained) {
  const FindingRecord& finding = entry.finding;
  const auto mark_unknown = [&] {
    if (entry.state == State::open) mark(entry, State::not_run, entry.part_of);
  };
  if (finding.case_path.empty()) {
    if (entry.tree != tree_) mark_unknown();
    return;
  }
  const fs::path path = setting_.out / finding.case_path;
  if (!fs::exists(path)) return mark_unknown();
  const bpf::Case test_case = bpf::read_case(path);
  std::optional<oracle::Failure> failure;
  try {
    const oracle::CompiledCase compiled = oracle_.prepare(test_case);
    if (compiled.reason_to_skip) return mark_unknown();
    if (const auto divergence = oracle_.check(compiled))
      failure = diagnose(oracle_, test_case, *divergence);
  } catch (const bpf::InvalidCase&) {
    return mark_unknown();  // it relies on another tree's limits
  }
  if (!failure) return mark(entry, State::fixed, entry.part_of);
  const bool is_same = failure->divergence.signature() == test_case.fails;
  const std::string id = triage_.add(test_case, *failure, !is_same).finding.failure.id();
  if (is_same) explained[finding.id] = id;
  if (!is_same) mark_unknown();  // another bug comes first
}

void FindingStore::replay_earlier() {
  std::vector<journal::Entry> entries;
  for (const auto& [id, entry] : journal_.now().entries) entries.push_back(entry);
  std::ranges::sort(entries, {}, [](const journal::Entry& each) {
    return std::tuple(each.state, each.part_of, each.finding.id);
  });
  std::map<std::string, std::string> explained;
  for (const journal::Entry& entry : entries) replay(entry, explained);
  regroup(false);
  // An edit to a line that is blamed gives another id.
  for (const auto& [old_id, id] : explained) {
    if (find(old_id) == nullptr && find(id) != nullptr) mark(*entry_of(old_id), State::open, id);
  }
}

void FindingStore::mark_fixed_if_proved(const RuleRecord& rule) {
  for (const auto& [id, entry] : journal_.now().entries) {
    if (entry.finding.rule == rule.name && rule.status == RuleRecord::Status::proved &&
        find(id) == nullptr)
      mark(entry, State::fixed, "");
  }
}

void FindingStore::finish(Report& report) {
  regroup(true);
  std::map<std::string, journal::Entry> entries;
  for (const std::string& id : current_) entries[id] = *entry_of(id);
  report.findings.append_range(gather(entries, State::open, setting_.out) | std::views::as_rvalue);
  report.fixed = gather(entries, State::fixed, setting_.out);
  if (report.rules) journal::point_to_findings(*report.rules, report.findings);
}

}  // namespace jitcheck::triage
