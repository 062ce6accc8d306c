#include "reports/render/plot.hpp"

#include <cmath>

#include "reports/render/markup.hpp"
#include "support/format.hpp"

namespace jitcheck::reports {
namespace {

constexpr double kLeft = 56, kRight = 464, kTop = 12, kBottom = 188;

// From zero, in a few round steps.
struct Axis {
  explicit Axis(double most) {
    most = std::isfinite(most) ? std::max(most, 1.0) : 1.0;
    step = std::pow(10, std::floor(std::log10(most / 5)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= most / step > 5 ? factor : 1;
    steps = static_cast<int>(std::ceil(most / step));
  }

  [[nodiscard]] double place(double value, double from, double to) const {
    return from + ((to - from) * value / (step * steps));
  }

  double step;
  int steps;
};

std::pair<double, const char*> unit_for(double seconds) {
  if (seconds >= 3 * 86400) return {86400, "days"};
  if (seconds >= 3 * 3600) return {3600, "hours"};
  if (seconds >= 3 * 60) return {60, "minutes"};
  return {1, "seconds"};
}

}  // namespace

std::string plot_over_time(const std::string& title, const std::vector<Curve>& curves) {
  PlotPoint most;
  for (const Curve& curve : curves) {
    for (const PlotPoint& point : curve)
      most = {std::max(most.seconds, point.seconds), std::max(most.value, point.value)};
  }
  const auto [unit, unit_name] = unit_for(most.seconds);
  const Axis across(most.seconds / unit), up(most.value);
  std::string svg =
      std::format(R"(<svg viewBox="0 0 480 230" role="img" aria-label="{}">)", escaped(title));
  for (int tick = 0; tick <= up.steps; ++tick) {
    svg += std::format(
        R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
        kLeft, up.place(tick * up.step, kBottom, kTop), kRight, kLeft - 6, tick * up.step);
  }
  for (int tick = 0; tick <= across.steps; ++tick) {
    svg += std::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)",
                       across.place(tick * across.step, kLeft, kRight), kBottom + 18,
                       tick * across.step);
  }
  svg += std::format(R"(<text x="{}" y="{}" text-anchor="middle">{} of fuzzing</text>)",
                     (kLeft + kRight) / 2, kBottom + 36, unit_name);
  for (const Curve& curve : curves) {
    svg += R"(<polyline class="curve" points=")";
    for (const PlotPoint& point : curve) {
      const std::string place =
          std::format("{:.1f},{:.1f} ", across.place(point.seconds / unit, kLeft, kRight),
                      up.place(point.value, kBottom, kTop));
      svg += curve.size() == 1 ? place + place : place;  // which is drawn as a dot
    }
    svg += R"("/>)";
  }
  return svg + "</svg>";
}

}  // namespace jitcheck::reports
