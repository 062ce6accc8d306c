#include "reports/render/html.hpp"

#include <algorithm>
#include <utility>

#include "reports/model/coverage.hpp"
#include "reports/render/campaign_text.hpp"
#include "reports/render/finding_text.hpp"
#include "reports/render/markup.hpp"
#include "reports/render/plot.hpp"
#include "support/files.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

constexpr std::pair<const char*, const char*> kPageFiles[] = {
#include "page_files.inc"
};

std::string tag(const char* colour, std::string_view text) {
  return std::format(R"(<span class="tag {}">{}</span>)", colour, escaped(text));
}

std::string link_to(std::string_view anchor, std::string_view text) {
  return std::format(R"(<a href="#{}">{}</a>)", escaped(anchor), escaped(text));
}

std::string anchor_of(const std::string& file, unsigned line) {
  return std::format("{}-{}", fs::path(file).filename().string(), line);
}

std::string folded(const std::string& summary, const std::string& body, bool is_open) {
  return std::format("<details{}><summary>{}</summary>{}</details>\n", is_open ? " open" : "",
                     summary, body);
}

using Row = std::vector<std::string>;  // of markup

std::string table(const Row& heads, const std::vector<Row>& rows) {
  std::string html =
      std::format(R"(<div class="wide"><table><tr><th>{}</th></tr>)", join(heads, "</th><th>"));
  for (const Row& row : rows) html += std::format("<tr><td>{}</td></tr>\n", join(row, "</td><td>"));
  return html + "</table></div>";
}

std::string finding_html(const FindingRecord& finding, const Report& report) {
  std::string body = std::format(R"(<pre class="prose" id="{}">{}</pre>)", escaped(finding.id),
                                 escaped(print_details(finding, report, true)));
  Row links;
  for (const Blame& blame : finding.blames) {
    if (report.coverage && blame.site.file.starts_with("arch/") &&
        std::ranges::contains(report.coverage->files, blame.site.file, &CoverageRecord::File::path))
      links.push_back(link_to(anchor_of(blame.site.file, blame.site.line),
                              std::format("line {}", blame.site.line)));
  }
  if (!links.empty()) body += std::format("<p>In the source: {}</p>", join(links, ", "));
  if (!finding.listing.empty()) body += std::format("<pre>{}</pre>", escaped(finding.listing));
  return folded(
      std::format("{} <b>{}</b>: {}", tag(finding.is_new() ? "bad" : "doubt", novelty_of(finding)),
                  escaped(finding.id), escaped(finding.message)),
      body, finding.is_new());
}

std::string findings_html(const Report& report) {
  std::string html = report.findings.empty() ? "<p>None.</p>" : "";
  for (const FindingRecord& finding : report.findings) html += finding_html(finding, report);
  const std::string changes = print_changes(report);
  return changes.empty() ? html
                         : html + std::format(R"(<pre class="prose">{}</pre>)", escaped(changes));
}

std::string proofs_html(const Report& report) {
  // One for each status, and then for the rules that only known bugs refute.
  constexpr std::array kColours{"good", "bad", "doubt", "doubt", "good"};
  constexpr std::size_t kApart = kColours.size() - 1;
  const auto rules = report.rules.value_or(std::vector<RuleRecord>{});
  if (rules.empty()) return "<p>No rule was tried on this tree.</p>";
  std::array<std::vector<Row>, kColours.size()> rows;
  for (const RuleRecord& rule : rules) {
    Row causes;
    for (const std::string& id : rule.findings) causes.push_back(link_to(id, id));
    if (!rule.doubt.empty()) causes.push_back(escaped(rule.doubt));
    rows[report.is_proved_apart_from_known(rule) ? kApart : std::to_underlying(rule.status)]
        .push_back({escaped(rule.name), std::to_string(rule.paths),
                    std::format("{:.2f}", rule.seconds), join(causes, ", ")});
  }
  std::string html;
  for (const std::size_t status : std::array<std::size_t, 5>{3, 2, 1, kApart, 0}) {
    constexpr std::size_t kMostShown = 20;
    if (rows[status].empty()) continue;
    html += folded(
        tag(kColours[status], status == kApart ? "proved apart from known bugs"
                                               : name_of(static_cast<RuleRecord::Status>(status))) +
            " " + counted(rows[status].size(), "rule"),
        table({"rule", "paths", "seconds", "cause"}, rows[status]),
        rows[status].size() <= kMostShown);
  }
  return html;
}

std::string source_html(const CoverageRecord::File& file, const CoverageSummary& summary) {
  std::map<unsigned, std::pair<const char*, std::string>> marks;  // a colour and a remark
  for (const CoverageRecord::Point& point : file.points) marks[point.line] = {"good", "ran"};
  for (const auto& [site, ways] : summary.misses) {
    if (site.file != file.path) continue;
    marks[site.line] = ways.empty() ? std::pair("bad", std::string("never"))
                                    : std::pair("doubt", std::string("partly"));
  }
  std::string html = R"(<div class="wide"><table class="source">)";
  unsigned number = 0;
  for (const std::string_view line : split_lines(file.source)) {
    const auto& [colour, remark] = marks.try_emplace(++number, "", "").first->second;
    html +=
        std::format(R"(<tr id="{}" class="{}"><td>{}</td><td>{}</td><td>{}</td></tr>)"
                    "\n",
                    escaped(anchor_of(file.path, number)), colour, number, remark, escaped(line));
  }
  return html + "</table></div>";
}

std::string coverage_html(const Report& report) {
  if (!report.coverage) return "<p>This tree has not been fuzzed for long enough to tell.</p>";
  const CoverageSummary summary = summarize(*report.coverage);
  std::string html = std::format(
      "<p>Lines: {}. Branches: {}. A line {}, {} took its branches, or {} ran. Not counted, as "
      "jitcheck does not run them: {}.</p>",
      summary.lines.share(), summary.branches.share(), tag("good", "ran"), tag("doubt", "partly"),
      tag("bad", "never"), escaped(join(report.coverage->functions_not_run, ", ")));
  for (const CoverageRecord::File& file : report.coverage->files) {
    if (!file.is_of_verifier())
      html += folded(escaped(file.path), source_html(file, summary), false);
  }
  return html;
}

std::string progress_html(const Report& report) {
  std::vector<Curve> lines, speeds;
  for (const auto& timeline : report.campaign->timelines) {
    lines.emplace_back();
    speeds.emplace_back();
    ProgressRecord before;
    for (const ProgressRecord& point : timeline) {
      lines.back().push_back({point.seconds, static_cast<double>(point.lines_reached)});
      // A shorter span, as at the end of a run, says little.
      if (point.seconds - before.seconds < 0.5 &&
          (&point != &timeline.back() || !speeds.back().empty() || point.seconds == 0))
        continue;
      speeds.back().push_back(
          {point.seconds, static_cast<double>(point.programs - before.programs) /
                              (point.seconds - before.seconds)});
      before = point;
    }
  }
  if (lines.empty()) return "<p>Nothing was fuzzed.</p>";
  const auto figure = [](const char* title, const std::vector<Curve>& curves) {
    return std::format("<figure><figcaption>{}</figcaption>{}</figure>", title,
                       plot_over_time(title, curves));
  };
  const FuzzRecord total = report.fuzzing.value_or(FuzzRecord{});
  return std::format(R"(<p>{} with {} in {:.0f} CPU-seconds.</p><div class="plots">{}{}</div>)",
                     counted(total.programs, "program"), counted(total.executions, "input"),
                     total.cpu_seconds, figure("Coverage: lines of the JIT reached", lines),
                     figure("Speed: programs a second", speeds));
}

std::string runs_html(const Report& report) {
  const CampaignRecord& campaign = *report.campaign;
  std::vector<Row> runs, workers;
  runs.reserve(campaign.runs.size());
  workers.reserve(campaign.workers.size());
  for (const RunRecord& run : campaign.runs)
    runs.push_back({print_time(run.started), escaped(run.kernel + " " + run.commit),
                    std::to_string(run.seed), escaped(run.configuration), escaped(run.command)});
  for (const WorkerRecord& worker : campaign.workers)
    workers.push_back({print_time(worker.started), escaped(worker.host), std::to_string(worker.pid),
                       std::to_string(worker.tid), join(print_namespaces(worker), ", ")});
  std::string html =
      campaign.has_ended ? "" : "<p>A run has not ended: it is going on, or was killed.</p>";
  for (const std::string& warning : campaign.warnings)
    html += std::format("<p>{} {}</p>", tag("doubt", "journal"), escaped(warning));
  return html +
         folded(counted(campaign.run_count, "run"),
                table({"started", "kernel", "seed", "configuration", "command"}, runs), false) +
         folded(counted(campaign.worker_count, "worker"),
                table({"started", "host", "pid", "tid", "namespaces"}, workers), false);
}

}  // namespace

std::string as_html(const Report& report) {
  constexpr std::array kColours{"good", "bad", "bad", "doubt"};
  std::string menu, sections;
  for (const auto& [title, print] : {std::pair{"Findings", &findings_html},
                                     {"Proofs", &proofs_html},
                                     {"Coverage", &coverage_html},
                                     {"Progress", &progress_html},
                                     {"Runs", &runs_html}}) {
    menu += link_to(title, title) + " ";
    sections += std::format("<h2 id=\"{0}\">{0}</h2>\n{1}\n", title, print(report));
  }
  return std::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>jitcheck: {0}</title>
<style>{1}</style>
</head>
<body>
<h1 class="{2}">{0}</h1>
<nav><p>{3}</p></nav>
{4}</body>
</html>
)",
                     escaped(report.verdict.line), kPageFiles[0].second,
                     kColours[std::to_underlying(report.verdict.outcome)], menu, sections);
}

}  // namespace jitcheck::reports
