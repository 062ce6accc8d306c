#include "reports/model/coverage.hpp"

#include <algorithm>
#include <map>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck {
namespace {

// By line, function and way, so a line comes just before its ways.
using Points = std::map<std::tuple<unsigned, std::string, std::string>, bool>;

std::vector<CoverageRecord::Point> in_order(const Points& points) {
  std::vector<CoverageRecord::Point> ordered;
  for (const auto& [place, is_reached] : points) {
    const auto& [line, function, way] = place;
    ordered.push_back({line, function, way, is_reached});
  }
  return ordered;
}

void add_to_summary(const CoverageRecord::File& file, CoverageSummary& summary) {
  const auto lines = split_lines(file.source);
  for (const CoverageRecord::Point& point : file.points) {
    CoverageSummary::Tally& tally = point.way.empty() ? summary.lines : summary.branches;
    ++tally.total;
    tally.reached += point.is_reached ? 1 : 0;
    if (point.is_reached) continue;
    const Site site{file.path, point.line, point.function,
                    std::string(point.line - 1 < lines.size() ? trim(lines[point.line - 1]) : "")};
    const bool is_first = summary.misses.empty() || summary.misses.back().site != site;
    if (is_first) summary.misses.push_back({site});
    std::vector<std::string>& ways = summary.misses.back().ways;
    if (!point.way.empty() && (is_first || !ways.empty())) ways.push_back(point.way);
  }
}

}  // namespace

CoverageRecord unite(const CoverageRecord& one, const CoverageRecord& other) {
  std::map<std::string, Points> files;
  for (const CoverageRecord* record : {&one, &other}) {
    for (const CoverageRecord::File& file : record->files) {
      for (const CoverageRecord::Point& point : file.points)
        files[file.path][{point.line, point.function, point.way}] |= point.is_reached;
    }
  }
  CoverageRecord united = one;
  for (const CoverageRecord::File& file : other.files) {
    if (!std::ranges::contains(united.files, file.path, &CoverageRecord::File::path))
      united.files.push_back(file);
  }
  for (CoverageRecord::File& file : united.files) file.points = in_order(files[file.path]);
  return united;
}

std::string CoverageSummary::Tally::share() const {
  return std::format(
      "{} of {} ({:.1f}%)", reached, total,
      100.0 * static_cast<double>(reached) / static_cast<double>(std::max<std::size_t>(total, 1)));
}

CoverageSummary summarize(const CoverageRecord& coverage) {
  CoverageSummary summary;
  for (const CoverageRecord::File& file : coverage.files) {
    if (!file.is_of_verifier()) add_to_summary(file, summary);
  }
  return summary;
}

std::map<std::string, CoverageSummary> summarize_rewrites(const CoverageRecord& coverage) {
  std::map<std::string, CoverageSummary> summaries;
  for (const CoverageRecord::File& file : coverage.files) {
    if (file.is_of_verifier()) add_to_summary(file, summaries[file.path]);
  }
  return summaries;
}

}  // namespace jitcheck
