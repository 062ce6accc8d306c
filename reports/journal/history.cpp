#include "reports/journal/history.hpp"

#include <algorithm>
#include <ranges>

#include "reports/model/coverage.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"

namespace jitcheck::journal {
namespace {

constexpr std::size_t kMostPoints = 400, kMostListed = 4096;

template <class Item>
void keep_latest(std::deque<Item>& items, Item item) {
  if (items.size() == kMostListed) items.pop_front();
  items.push_back(std::move(item));
}

auto urgency(const Entry& entry) {
  return std::tuple(entry.state == Entry::State::open, entry.finding.is_new(),
                    !entry.part_of.empty());
}

auto badness(const RuleRecord& rule) {
  return std::pair(rule.status == RuleRecord::Status::refuted, rule.status);
}

}  // namespace

void Timeline::add(const ProgressRecord& progress) {
  // The latest progress is always kept. It replaces the point before it unless that point is a
  // whole step after its own predecessor.
  const std::size_t count = points_.size();
  if (count >= 2 && points_[count - 1].seconds - points_[count - 2].seconds < step_)
    points_.pop_back();
  points_.push_back(progress);
  if (points_.size() <= kMostPoints) return;
  for (std::size_t index = 1; index <= kMostPoints / 2; ++index)
    points_[index] = points_[index * 2];
  points_.resize((kMostPoints / 2) + 1);
  step_ = (progress.seconds - points_[0].seconds) * 2 / kMostPoints;
}

void Lineage::absorb(Lineage other) {
  for (auto& [id, entry] : other.entries) {
    if (!entries.contains(id) || urgency(entry) > urgency(entries[id]))
      entries[id] = std::move(entry);
  }
  for (auto& [name, rule] : other.rules) {
    if (!rules.contains(name) || badness(rule) > badness(rules[name]))
      rules[name] = std::move(rule);
  }
  earlier = other.latest.after(other.earlier).after(earlier);
  timelines.append_range(other.timelines | std::views::as_rvalue);
  planned_rules.merge(other.planned_rules);
  if (other.coverage && other.run.tree == run.tree)
    coverage = coverage ? unite(*coverage, *other.coverage) : std::move(*other.coverage);
}

Scan History::read(const fs::path& file) {
  const Scan scan = scan_frames(file, [&](std::uint32_t type, std::string_view payload) {
    if (!is_known_type(type)) {
      warn_once("type",
                std::format("records of a later version, such as type {}, are skipped", type));
    } else if (auto record = decode(type, payload)) {
      add(std::move(*record));
    } else {
      is_damaged = true;
      warn_once("malformed", std::format("a malformed record of type {} is skipped", type));
    }
  });
  is_damaged = is_damaged || scan.damaged_bytes != 0;
  if (scan.damaged_bytes != 0)
    warnings.push_back(std::format("{} damaged bytes are skipped", scan.damaged_bytes));
  for (const std::string& warning : warnings)
    say(std::format("{}: warning: {}", file.string(), warning));
  return scan;
}

void History::add(Record record) {
  std::visit([this](auto& each) { take(std::move(each)); }, record);
}

Lineage& History::current() { return lineages.empty() ? lineages.emplace_back() : lineages.back(); }

void History::warn_once(const char* topic, std::string text) {
  if (warned_.insert(topic).second) warnings.push_back(std::move(text));
}

void History::take(RunRecord run) {
  // A merge repeats a run's record before those that the run has added since the last merge.
  const auto same =
      std::ranges::find(lineages, run.id, [](const Lineage& each) { return each.run.id; });
  if (same != lineages.end()) {
    std::rotate(same, same + 1, lineages.end());
    return;
  }
  Lineage next{run};
  for (auto each = lineages.begin(); each != lineages.end();) {
    if (!std::ranges::contains(run.follows, each->run.id)) {
      ++each;
      continue;
    }
    if (each->run.tree != run.tree) {
      each->planned_rules.clear();
      each->rules.clear();
    }
    next.absorb(std::move(*each));
    each = lineages.erase(each);
  }
  lineages.push_back(std::move(next));
  ++run_count;
  keep_latest(runs, std::move(run));
}

void History::take(WorkerRecord worker) {
  const std::size_t count = worker.namespaces.size();
  if (count != kNamespaceNames.size()) {
    warn_once("namespaces",
              std::format(
                  "a worker has {} namespaces, where this version has {}; those in common are used",
                  count, kNamespaceNames.size()));
    worker.namespaces.resize(std::min(count, kNamespaceNames.size()));
  }
  ++worker_count;
  keep_latest(workers, std::move(worker));
}

void History::take(ProgressRecord progress) {
  Lineage& lineage = current();
  lineage.latest = progress;
  if (lineage.timelines.empty()) lineage.timelines.emplace_back();
  lineage.timelines[0].add(progress.after(lineage.earlier));
}

void History::take(const PlanRecord& plan) {
  current().planned_rules.insert(plan.rules.begin(), plan.rules.end());
}

void History::take(RuleRecord rule) {
  RuleRecord& kept = current().rules[rule.name];
  kept = std::move(rule);
}

void History::take(Entry entry) {
  Entry& kept = current().entries[entry.finding.id];
  kept = std::move(entry);
}

}  // namespace jitcheck::journal
