#include "kernel/hosted/coverage.hpp"

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::host {

std::string place_of(std::string_view file, unsigned line, unsigned column, std::string_view way) {
  return std::format("{}:{}:{}{}", file, line, column, way.substr(way.rfind(' ') + 1));
}

std::string print_points(const std::vector<CoveragePoint>& points) {
  std::string text;
  for (const CoveragePoint& point : points)
    text += std::format("{}\t{}\t{}\t{}\t{}\t{:d}{}{}\n", point.way, point.mark, point.file,
                        point.function, point.line, point.is_dead,
                        point.columns.empty() ? "" : "\t", join(point.columns, "\t"));
  return text;
}

std::vector<CoveragePoint> parse_points(std::string_view text) {
  std::vector<CoveragePoint> points;
  for (const std::string_view line : split_lines(text)) {
    const auto fields = split(line, '\t');
    const auto number = [&](std::size_t index) {
      return static_cast<unsigned>(parse_number(fields.at(index)).value_or(0));
    };
    points.push_back({number(1), std::string(fields.at(2)), std::string(fields.at(3)), number(4),
                      std::string(fields.at(0)), number(5) != 0});
    for (std::size_t index = 6; index < fields.size(); ++index)
      points.back().columns.push_back(number(index));
  }
  return points;
}

}  // namespace jitcheck::host
