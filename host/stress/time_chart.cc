#include "host/stress/time_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/stress/verdict.h"
#include "host/support/units.h"
#include "host/views/labels.h"

namespace flame {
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

struct Axis {
  double low;
  double high;
  double step;
  double from;
  double to;

  double at(double value) const { return from + (to - from) * (value - low) / (high - low); }
};

double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const int factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

Axis time_axis(double end_s) {
  end_s = std::max(end_s, 1.0);
  const double least = end_s / 10;
  double step = 3600 * std::ceil(round_step(least / 3600));
  for (const int round : {1800, 900, 600, 300, 120, 60, 30, 15, 10, 5, 2, 1}) {
    if (round >= least) step = round;
  }
  return {0, end_s, step, kLeft, kRight};
}

Axis value_axis(const TimeChart& chart, const std::vector<ChartLine>& lines) {
  double low = chart.from_zero ? 0 : HUGE_VAL;
  double high = chart.limit ? chart.limit->at : -HUGE_VAL;
  for (const ChartLine& line : lines) {
    low = std::min(low, line.series->lowest() * chart.scale);
    high = std::max(high, line.series->highest() * chart.scale);
  }
  const double step = round_step(std::max(high - low, 1.0) / (chart.height / 32));
  low = step * std::floor(low / step);
  return {low, std::max(step * std::ceil(high / step), low + step), step, chart.height - kBelow,
          kTop};
}

std::string svg_text(std::string_view style, double x, double y, std::string_view anchor,
                     std::string_view text) {
  return fmt::format(R"(<text x="{1:.1f}" y="{2:.1f}" class="{0}" text-anchor="{3}">{4}</text>)",
                     style, x, y, anchor, markup_text(text));
}

std::string level_rule(std::string_view style, double y) {
  return fmt::format(R"(<path class="{}" d="M{} {:.1f}H{}"/>)", style, kLeft, y, kRight);
}

std::string moment_rule(std::string_view style, double x, const Axis& y) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {}V{}"/>)", style, x, y.to, y.from);
}

std::string grid_svg(const Axis& x, const Axis& y) {
  std::string svg;
  for (int i = 0; i * x.step <= x.high; ++i) {
    const double at = x.at(i * x.step);
    svg += moment_rule("grid", at, y) +
           svg_text("tick", at, y.from + 16, "middle", span_text(i * x.step));
  }
  for (int i = 0; i <= std::lround((y.high - y.low) / y.step); ++i) {
    const double value = y.low + i * y.step;
    svg += level_rule("grid", y.at(value)) +
           svg_text("tick", kLeft - 8, y.at(value) + 4, "end", fmt::format("{:.7g}", value));
  }
  return svg;
}

std::string marks_svg(const TimeChart& chart, const Axis& x, const Axis& y) {
  std::string svg;
  if (chart.limit) {
    const double at = y.at(chart.limit->at);
    svg +=
        level_rule("limit", at) + svg_text("limit", kLeft + 6, at - 5, "start", chart.limit->label);
  }
  for (const ChartMark& moment : chart.moments) {
    const double at = x.at(moment.at);
    svg += moment_rule("inferred", at, y);
    if (moment.label.empty()) continue;
    svg += svg_text("inferred", at, kTop - 6, at > kWidth / 2 ? "end" : "start", moment.label);
  }
  return svg;
}

// The line breaks where readings lack the value.
std::string line_svg(const Series& series, double scale, const std::vector<double>& times_s,
                     const Axis& x, const Axis& y) {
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
  const Axis x = time_axis(times_s.back());
  const Axis y = value_axis(chart, lines);
  std::string svg = grid_svg(x, y) + marks_svg(chart, x, y);
  std::string legend;
  for (const ChartLine& line : lines) {
    const std::string style =
        fmt::format("colour-{}{}", line.colour % kColours, line.is_claim ? " claim" : "");
    const std::string name = markup_text(line.series->name);
    svg += fmt::format(R"(<g class="{}"><title>{}</title>{}</g>)", style, name,
                       line_svg(*line.series, chart.scale, times_s, x, y));
    // A title that starts with the line's name says it already.
    if (chart.title.starts_with(line.series->name + " ")) continue;
    legend += fmt::format(R"(<span class="{}"><i></i>{}</span>)", style, name);
  }
  return fmt::format(R"(<figure><figcaption><b>{0}</b>{1}</figcaption>)"
                     R"(<svg class="curve" viewBox="0 0 {2} {3}" role="img" aria-label="{0}">)"
                     "{4}</svg></figure>\n",
                     markup_text(chart.title), legend, kWidth, chart.height, svg);
}

}  // namespace flame
