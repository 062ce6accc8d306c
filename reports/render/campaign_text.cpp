#include "reports/render/campaign_text.hpp"

#include <ctime>
#include <span>

#include "reports/model/coverage.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

constexpr std::size_t kMostRows = 16, kMostSites = 8;

std::string print_sites(const std::vector<Site>& sites) {
  std::string text;
  for (const Site& site : std::span(sites).first(std::min(sites.size(), kMostSites)))
    text += std::format("    {}:{}: {}\n", site.file, site.line, site.text);
  return sites.size() > kMostSites
             ? text + std::format("    and {} more (see --json)\n", sites.size() - kMostSites)
             : text;
}

std::string print_review(const ReviewRecord& review, const Report& report) {
  std::vector<std::string> broken;
  for (const FindingRecord& finding : report.findings) {
    if (finding.is_new()) broken.push_back(finding.id);
  }
  const auto or_nothing = [](const std::vector<std::string>& ids) {
    return ids.empty() ? "nothing" : listed(ids, kMostRows);
  };
  std::string text = std::format(
      "the change from {}\n  broke: {}\n  fixed: {}\n  has {} of code, {} not reached by any test "
      "or proof\n",
      review.base, or_nothing(broken), or_nothing(review.fixed),
      counted(review.changed_lines, "changed line"), review.not_reached.size());
  text += print_sites(review.not_reached);
  if (review.deleted_lines != 0) {
    text += std::format("  deletes {} of code, {} not reached by any test at the base\n",
                        counted(review.deleted_lines, "line"), review.deleted_not_reached.size()) +
            print_sites(review.deleted_not_reached);
  }
  for (const std::string& each : review.newly_rejected)
    text += std::format("  the verifier now rejects {}\n", each);
  if (!review.unrelated.empty())
    text += std::format("  cannot bear on the JIT: {}\n", listed(review.unrelated, 3));
  return text;
}

std::string print_commit(const CommitRecord& commit) {
  std::string text = std::format("{:<12}{}\n", name_of(commit.status), commit.name);
  if (!commit.broke.empty()) text += std::format("  broke: {}\n", join(commit.broke, ", "));
  if (!commit.fixed.empty()) text += std::format("  fixed: {}\n", join(commit.fixed, ", "));
  if (!commit.reason.empty())
    text += std::format("  {}\n", replace_all(trim(commit.reason), "\n", "\n  "));
  return text;
}

template <class Item>
std::string print_latest(const std::vector<Item>& items, std::uint64_t count, const char* noun,
                         const auto& print) {
  const auto shown = std::span(items).last(std::min(items.size(), kMostRows));
  std::string text =
      std::format("{}{}\n", counted(count, noun), shown.size() < count ? "; the latest:" : "");
  for (const Item& item : shown)
    text += std::format("  {}  {}\n", print_time(item.started), print(item));
  return text;
}

}  // namespace

std::string print_changes(const Report& report) {
  std::string text;
  for (const FindingRecord& finding : report.fixed)
    text += std::format("fixed {}: {}\n", finding.id,
                        finding.fixed_by.empty() ? finding.message : finding.note);
  for (const FindingRecord& finding : report.not_run)
    text += std::format("not known to fail or pass on this tree, {}: {}\n", finding.id,
                        finding.message);
  if (report.review) text += print_review(*report.review, report);
  for (const CommitRecord& commit : report.commits.value_or(std::vector<CommitRecord>{}))
    text += print_commit(commit);
  return text;
}

std::string print_campaign(const Report& report) {
  const CampaignRecord& campaign = report.campaign.value();
  std::string text =
      print_latest(campaign.runs, campaign.run_count, "run", [](const RunRecord& run) {
        return std::format("{}, seed {}: {}", run.kernel, run.seed, run.command);
      });
  if (!campaign.has_ended) text += "  a run has not ended: it is going on, or was killed\n";
  for (const std::string& error : report.run_errors)
    text += std::format("  error: {}\n", replace_all(error, "\n", "\n    "));
  text += print_latest(
      campaign.workers, campaign.worker_count, "worker", [](const WorkerRecord& worker) {
        auto spaces = print_namespaces(worker);
        std::erase_if(spaces, [](const std::string& each) { return !each.starts_with("pid "); });
        return std::format("{}, pid {}{}{}", worker.host, worker.pid,
                           spaces.empty() ? "" : ", namespace ", join(spaces, ""));
      });
  if (!report.coverage) return text;
  const CoverageSummary summary = summarize(*report.coverage);
  return text + std::format("coverage: lines {}, branches {}\n", summary.lines.share(),
                            summary.branches.share());
}

std::string print_time(std::uint64_t unix_time) {
  const auto time = static_cast<std::time_t>(unix_time);
  std::tm parts{};
  std::string text(32, '\0');
  text.resize(gmtime_r(&time, &parts) != nullptr
                  ? std::strftime(text.data(), text.size(), "%FT%TZ", &parts)
                  : 0);
  return text;
}

std::vector<std::string> print_namespaces(const WorkerRecord& worker) {
  std::vector<std::string> texts;
  for (std::size_t index = 0; index < worker.namespaces.size(); ++index) {
    const auto& [device, inode] = worker.namespaces[index];
    if (inode != 0)
      texts.push_back(std::format("{} {}:{}", kNamespaceNames.at(index), device, inode));
  }
  return texts;
}

}  // namespace jitcheck::reports
