#include "host/scores/stress/time_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/render/chart.h"
#include "host/render/labels.h"
#include "host/scores/stress/verdict.h"
#include "host/support/units.h"

namespace flame::host::scores::stress {
namespace {

// In the units of the view box.
constexpr double kWidth = 1000;
constexpr double kLeft = 56;
constexpr double kRight = kWidth - 28;
constexpr double kTop = 18;
constexpr double kBelow = 22;
// A longer run is drawn as the mean and the range of so many buckets.
constexpr size_t kMostBuckets = 400;
constexpr size_t kMostDots = 40;
constexpr size_t kColours = 6;

double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const int factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

double time_step(double end_s) {
  const double least = end_s / 10;
  double step = 3600 * std::ceil(round_step(least / 3600));
  for (const int round : {1800, 900, 600, 300, 120, 60, 30, 15, 10, 5, 2, 1}) {
    if (round >= least) step = round;
  }
  return step;
}

// With its axes and grid.
render::Chart empty_plot(const TimeChart& chart, const std::vector<ChartLine>& lines,
                         double end_s) {
  double low = chart.from_zero ? 0 : HUGE_VAL;
  double high = chart.limit ? chart.limit->at : -HUGE_VAL;
  for (const ChartLine& line : lines) {
    low = std::min(low, line.series->lowest() * chart.scale);
    high = std::max(high, line.series->highest() * chart.scale);
  }
  const double step = round_step(std::max(high - low, 1.0) / (chart.height / 32));
  low = step * std::floor(low / step);
  high = std::max(step * std::ceil(high / step), low + step);
  render::Chart plot({0, end_s, kLeft, kRight}, {low, high, chart.height - kBelow, kTop});
  const double step_s = time_step(end_s);
  for (int i = 0; i * step_s <= end_s; ++i) plot.x_tick(i * step_s, support::span_text(i * step_s));
  for (int i = 0; i <= std::lround((high - low) / step); ++i) {
    plot.y_tick(low + i * step, fmt::format("{:.7g}", low + i * step));
  }
  return plot;
}

void draw_marks(const TimeChart& chart, render::Chart& plot) {
  if (chart.limit) {
    plot.horizontal_rule("limit", chart.limit->at);
    plot.text("limit", kLeft + 6, plot.y.at(chart.limit->at) - 5, "start", chart.limit->label);
  }
  for (const ChartMark& moment : chart.moments) {
    plot.vertical_rule("inferred", moment.at, kTop);
    if (moment.label.empty()) continue;
    const double at = plot.x.at(moment.at);
    plot.text("inferred", at, kTop - 6, at > kWidth / 2 ? "end" : "start", moment.label);
  }
}

// The line breaks where readings lack the value.
std::string line_svg(const Series& series, double scale, const std::vector<double>& times_s,
                     const render::ChartAxis& x, const render::ChartAxis& y) {
  const size_t each = (times_s.size() + kMostBuckets - 1) / kMostBuckets;
  std::string trace;
  std::string ranges;
  std::string dots;
  bool is_joined = false;
  for (size_t first = 0; first < times_s.size(); first += each) {
    const size_t end = std::min(first + each, times_s.size());
    std::vector<double> heights;
    double sum = 0;
    for (size_t i = first; i < end; ++i) {
      if (const auto value = series.at(times_s[i]))
        sum += heights.emplace_back(y.at(*value * scale));
    }
    const bool continues = std::exchange(is_joined, !heights.empty());
    if (heights.empty()) continue;
    const double across = x.at((times_s[first] + times_s[end - 1]) / 2);
    const double mean = sum / heights.size();
    trace += fmt::format("{}{:.1f} {:.1f}{}", continues ? 'L' : 'M', across, mean,
                         continues ? "" : "h0");
    if (const auto [top, bottom] = std::ranges::minmax(heights); bottom - top > 1) {
      ranges += fmt::format("M{:.1f} {:.0f}V{:.0f}", across, top, bottom);
    }
    if (times_s.size() > kMostDots) continue;
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", across, mean);
  }
  return fmt::format(R"(<path class="range" d="{}"/><path class="trace" d="{}"/>{})", ranges, trace,
                     dots);
}

}  // namespace

std::string time_chart_html(const TimeChart& chart, const std::vector<double>& times_s) {
  std::vector<ChartLine> lines = chart.lines;
  std::erase_if(lines, [](const ChartLine& line) { return line.series->points.empty(); });
  if (lines.empty()) return "";
  render::Chart plot = empty_plot(chart, lines, std::max(times_s.back(), 1.0));
  draw_marks(chart, plot);
  std::string legend;
  for (const ChartLine& line : lines) {
    const std::string style =
        fmt::format("colour-{}{}", line.colour % kColours, line.is_claim ? " claim" : "");
    const std::string name = render::markup_text(line.series->name);
    plot.add_markup(fmt::format(R"(<g class="{}"><title>{}</title>{}</g>)", style, name,
                                line_svg(*line.series, chart.scale, times_s, plot.x, plot.y)));
    // A title that starts with the line's name says it already.
    if (chart.title.starts_with(line.series->name + " ")) continue;
    legend += fmt::format(R"(<span class="{}"><i></i>{}</span>)", style, name);
  }
  return fmt::format("<figure><figcaption><b>{}</b>{}</figcaption>{}</figure>\n",
                     render::markup_text(chart.title), legend,
                     plot.svg(kWidth, chart.height, chart.title));
}

}  // namespace flame::host::scores::stress
