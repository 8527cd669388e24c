#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/scores/stress/stress_run.h"

namespace flame::host::scores::stress {

struct ChartLine {
  const Series* series = nullptr;
  size_t colour = 0;
  bool is_claim = false;  // Dashed.
};

struct ChartMark {
  double at = 0;
  std::string label;
};

// Charts of one run line up, one above the other.
struct TimeChart {
  std::string title;
  std::vector<ChartLine> lines;
  double height = 170;
  double scale = 1;  // Values are shown times this.
  bool from_zero = true;
  std::optional<ChartMark> limit;
  std::vector<ChartMark> moments;
};

// A <figure>; empty if no line has a point. `times_s` are those of the run's readings.
std::string time_chart_html(const TimeChart& chart, const std::vector<double>& times_s);

}  // namespace flame::host::scores::stress
