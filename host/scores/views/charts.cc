#include "host/scores/views/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "host/render/chart.h"
#include "host/render/labels.h"
#include "host/scores/views/wording.h"
#include "host/support/units.h"

namespace flame::host::scores::views {
namespace {

// Of the latency chart, in the units of its view box, which are about a phone's pixels.
constexpr double kWidth = 340;
constexpr double kHeight = 250;
constexpr double kLeft = 58;
constexpr double kRight = kWidth - 22;
constexpr double kTop = 32;
constexpr double kBottom = kHeight - 36;
// Labels need this much room along each axis.
constexpr double kLeastTickWidth = 54;
constexpr double kLeastTickHeight = 14;

// The bounds keep a damaged file from asking for endless ticks.
std::vector<render::ChartPoint> points_of(const LatencyCurve& curve,
                                          const std::optional<CpuClock>& clock) {
  std::vector<render::ChartPoint> points;
  for (size_t i = 0; i < std::min(curve.footprint_bytes.size(), curve.latency_ns.size()); ++i) {
    const double bytes = curve.footprint_bytes[i];
    const double ns = curve.latency_ns[i];
    if (!(bytes >= 1 && bytes < 1e15 && ns > 1e-3 && ns < 1e9)) continue;
    std::string title = fmt::format("{}: {} ns", support::size_text(bytes), figure_text(ns));
    if (clock) title += ", " + figure_text(ns * clock->mhz / 1000) + " cycles";
    points.push_back({bytes, ns, title});
  }
  std::ranges::sort(points, {}, &render::ChartPoint::x);
  return points;
}

void draw_log_grid(render::Chart& chart) {
  double last = -kWidth;
  for (int power = 0; power < 50; power += 2) {
    const double bytes = std::exp2(power);
    if (!chart.x.holds(bytes) || chart.x.at(bytes) - last < kLeastTickWidth) continue;
    last = chart.x.at(bytes);
    chart.x_tick(bytes, support::size_text(bytes));
  }
  const bool has_room = chart.y.at(1) - chart.y.at(2) >= kLeastTickHeight;
  for (int power = -3; power < 10; ++power) {
    for (const int step : {1, 2, 5}) {
      const double ns = step * std::pow(10, power);
      if (chart.y.holds(ns) && (step == 1 || has_room)) chart.y_tick(ns, figure_text(ns) + " ns");
    }
  }
  chart.text("tick", (kLeft + kRight) / 2, kHeight - 4, "middle", "Footprint");
}

// For a level that the probe did not find. With several clusters, whose it is would be a guess.
std::optional<double> described_size(const BoardScores& board, uint32_t level) {
  if (!board.description || board.description->clusters.size() != 1) return std::nullopt;
  for (const board::CacheDescription& cache : board.description->clusters[0].caches) {
    if (cache.level == level && cache.type != "instruction") return cache.size_bytes;
  }
  return std::nullopt;
}

// Inferred levels are labelled on the upper line and claimed ones below, since they often coincide.
// Their sizes would overlap there, so they are in the legend that this returns.
std::string draw_levels(const LatencyCurve& curve, const BoardScores& board, render::Chart& chart) {
  std::map<std::string_view, std::vector<std::string>, std::greater<>> sizes;
  const auto mark = [&](int level, double bytes, std::string_view style, double top) {
    if (!chart.x.holds(bytes)) return;
    chart.vertical_rule(style, bytes, top);
    chart.text(style, chart.x.at(bytes) + 4, top + 9, "start", fmt::format("L{}", level));
    sizes[style].push_back(fmt::format("L{} {}", level, support::size_text(bytes)));
  };
  for (int level = 1; level <= 9; ++level) {
    const std::string metric = fmt::format("l{}_bytes", level);
    const auto score = std::ranges::find_if(board.scores, [&](const Score& each) {
      return each.probe == "cache" && each.metric == metric && each.cores == curve.cores;
    });
    const bool found = score != board.scores.end();
    if (found && score->valid()) mark(level, score->value, "inferred", kTop - 28);
    const std::optional<double> claimed = found ? score->claimed : described_size(board, level);
    if (claimed) mark(level, *claimed, "claimed", kTop - 14);
  }
  std::string legend;
  for (const auto& [style, levels] : sizes) {
    legend +=
        fmt::format(R"(<li class="{0}"><i></i>{0}: {1}</li>)", style, support::joined(levels));
  }
  return legend.empty() ? "" : "<ul class=\"legend\">" + legend + "</ul>";
}

// The least of 1, 2, 4, 6, 8 and 10 times a power of ten that is at least `value`.
double round_up(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  return value <= power ? power : 2 * power * std::ceil(value / power / 2);
}

}  // namespace

std::string latency_chart(const LatencyCurve& curve, const BoardScores& board) {
  const std::vector<render::ChartPoint> points =
      points_of(curve, curve.clock ? curve.clock : board.clock);
  if (points.empty() || points.front().x == points.back().x) return "";
  const auto [fastest, slowest] = std::ranges::minmax(points, {}, &render::ChartPoint::y);
  render::Chart chart({points.front().x, points.back().x, kLeft, kRight, true},
                      {fastest.y / 1.6, slowest.y * 1.6, kBottom, kTop, true});
  draw_log_grid(chart);
  const std::string legend = draw_levels(curve, board, chart);
  chart.trace(points);
  return fmt::format(
      "<figure>{}{}{}</figure>\n",
      element("figcaption", support::joined({board_label(board), curve.cores}, ": ")),
      chart.svg(kWidth, kHeight, "Latency by footprint"), legend);
}

std::string rate_chart(const RateCurve& curve, const BoardScores& board) {
  std::vector<render::ChartPoint> points;
  double last_s = 0;
  double highest = 1e-3;
  for (size_t i = 0; i < std::min(curve.seconds.size(), curve.values.size()); ++i) {
    const double second = curve.seconds[i];
    const double value = curve.values[i];
    if (!(second >= 0 && second < 1e9 && value >= 0 && value < 1e15)) continue;
    points.push_back({second, value, fmt::format("{:.3g} s: {}", second, figure_text(value))});
    last_s = std::max(last_s, second);
    highest = std::max(highest, value);
  }
  if (last_s == 0) return "";
  const double top = round_up(highest);

  render::Chart chart({.low = 0, .high = last_s, .from = 52, .to = 326},
                      {.low = 0, .high = top, .from = 130, .to = 10});
  chart.text("tick", chart.x.from, chart.y.from + 16, "middle", "0");
  chart.text("tick", chart.x.to, chart.y.from + 16, "end", fmt::format("{:.3g} s", last_s));
  for (const double value : {0.0, top / 2, top}) chart.y_tick(value, figure_text(value));
  chart.trace(points);
  const std::string title = metric_of({.probe = curve.probe, .metric = curve.metric}).title;
  const std::string caption =
      render::markup_text(board_label(board) + ": " + support::joined({title, curve.unit}));
  return fmt::format("<figure><figcaption>{}</figcaption>{}</figure>", caption,
                     chart.svg(340, 152, "Rate by the second"));
}

}  // namespace flame::host::scores::views
