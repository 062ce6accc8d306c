// Draws the plots of the HTML report.
#pragma once

#include <string>
#include <vector>

namespace jitcheck::reports {

struct PlotPoint {
  double seconds = 0, value = 0;
};
using Curve = std::vector<PlotPoint>;

// An SVG element. Its classes `grid` and `curve` need a style.
std::string plot_over_time(const std::string& title, const std::vector<Curve>& curves);

}  // namespace jitcheck::reports
