#include "host/score_views/latency_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/score_views/wording.h"
#include "host/support/units.h"

namespace flame {
namespace {

// In the units of the view box.
constexpr double kWidth = 1000;
constexpr double kHeight = 340;
constexpr double kLeft = 64;
constexpr double kRight = kWidth - 36;
constexpr double kTop = 44;
constexpr double kBottom = kHeight - 46;

struct Point {
  double bytes;
  double ns;
};

struct LogAxis {
  double low;
  double high;
  double from;
  double to;

  double at(double value) const {
    return from + (to - from) * std::log(value / low) / std::log(high / low);
  }
  bool holds(double value) const { return value >= low && value <= high; }
};

// The bounds keep a damaged file from asking for endless ticks.
std::vector<Point> points_of(const LatencyCurve& curve) {
  std::vector<Point> points;
  for (size_t i = 0; i < std::min(curve.footprint_bytes.size(), curve.latency_ns.size()); ++i) {
    const Point point{curve.footprint_bytes[i], curve.latency_ns[i]};
    if (point.bytes >= 1 && point.bytes < 1e15 && point.ns > 1e-3 && point.ns < 1e9) {
      points.push_back(point);
    }
  }
  std::ranges::sort(points, {}, &Point::bytes);
  return points;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text,
                  std::string_view style = "tick") {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", style,
                     x, y, anchor, text);
}

std::string upright(double x, double top, std::string_view style) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {}V{}"/>)", style, x, top, kBottom);
}

std::string grid(const LogAxis& x, const LogAxis& y) {
  std::string svg;
  for (int power = 0; power < 50; power += 2) {
    const double bytes = std::exp2(power);
    if (!x.holds(bytes)) continue;
    svg += upright(x.at(bytes), kTop, "grid") +
           label(x.at(bytes), kBottom + 18, "middle", size_text(bytes));
  }
  for (int power = -3; power < 10; ++power) {
    for (const int step : {1, 2, 5}) {
      const double ns = step * std::pow(10, power);
      if (!y.holds(ns)) continue;
      svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y.at(ns), kRight) +
             label(kLeft - 8, y.at(ns) + 4, "end", figure_text(ns) + " ns");
    }
  }
  return svg + label((kLeft + kRight) / 2, kHeight - 6, "middle", "Footprint");
}

// For a level that the probe did not find. With several clusters, whose it is would be a guess.
std::optional<double> described_size(const BoardScores& board, uint32_t level) {
  if (!board.description || board.description->clusters.size() != 1) return std::nullopt;
  for (const CacheDescription& cache : board.description->clusters[0].caches) {
    if (cache.level == level && cache.type != "instruction") return cache.size_bytes;
  }
  return std::nullopt;
}

// Inferred sizes are labelled on the upper line and claimed ones below, since they often coincide.
std::string levels(const LatencyCurve& curve, const BoardScores& board, const LogAxis& x) {
  std::string svg;
  std::vector<std::string> lines;
  const auto mark = [&](int level, double bytes, std::string_view style, double top) {
    if (!x.holds(bytes)) return;
    // Said once a line, or the labels of levels a few times apart would overlap.
    if (const size_t count = lines.size(); add_once(lines, std::string(style)) == count) {
      svg += label(kLeft - 8, top + 9, "end", style, style);
    }
    const bool near_edge = x.at(bytes) > kRight - 45;
    svg += upright(x.at(bytes), top, style) +
           label(x.at(bytes) + (near_edge ? -5 : 5), top + 9, near_edge ? "end" : "start",
                 fmt::format("L{} {}", level, size_text(bytes)), style);
  };
  for (int level = 1; level <= 9; ++level) {
    const std::string metric = fmt::format("l{}_bytes", level);
    const auto score = std::ranges::find_if(board.scores, [&](const Score& each) {
      return each.probe == "cache" && each.metric == metric && each.cores == curve.cores;
    });
    const bool found = score != board.scores.end();
    if (found && score->valid()) mark(level, score->value, "inferred", kTop - 36);
    const std::optional<double> claimed = found ? score->claimed : described_size(board, level);
    if (claimed) mark(level, *claimed, "claimed", kTop - 18);
  }
  return svg;
}

std::string trace(const std::vector<Point>& points, const std::optional<CpuClock>& clock,
                  const LogAxis& x, const LogAxis& y) {
  std::string line;
  std::string dots;
  for (const auto& [bytes, ns] : points) {
    line += fmt::format("{:.1f},{:.1f} ", x.at(bytes), y.at(ns));
    dots +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}: {} ns{}</title></circle>)",
                    x.at(bytes), y.at(ns), size_text(bytes), figure_text(ns),
                    clock ? ", " + figure_text(ns * clock->mhz / 1000) + " cycles" : "");
  }
  return fmt::format(R"(<polyline points="{}"/>{})", line, dots);
}

}  // namespace

std::string latency_chart(const LatencyCurve& curve, const BoardScores& board) {
  const std::vector<Point> points = points_of(curve);
  if (points.empty() || points.front().bytes == points.back().bytes) return "";
  const auto [fastest, slowest] = std::ranges::minmax(points, {}, &Point::ns);
  const LogAxis x{points.front().bytes, points.back().bytes, kLeft, kRight};
  const LogAxis y{fastest.ns / 1.6, slowest.ns * 1.6, kBottom, kTop};
  return fmt::format(
      R"(<svg class="curve" viewBox="0 0 {} {}" role="img" aria-label="Latency by footprint">{}{}{}</svg>)",
      kWidth, kHeight, grid(x, y), levels(curve, board, x),
      trace(points, curve.clock ? curve.clock : board.clock, x, y));
}

}  // namespace flame
