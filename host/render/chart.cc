#include "host/render/chart.h"

#include <fmt/format.h>

#include <cmath>

#include "host/render/labels.h"

namespace flame::host::render {

double ChartAxis::at(double value) const {
  const double share =
      is_log ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  return std::lerp(from, to, share);
}

void Chart::x_tick(double value, std::string_view label) {
  vertical_rule("grid", value, y.to);
  text("tick", x.at(value), y.from + 16, "middle", label);
}

void Chart::y_tick(double value, std::string_view label) {
  horizontal_rule("grid", value);
  text("tick", x.from - 8, y.at(value) + 4, "end", label);
}

void Chart::vertical_rule(std::string_view style, double value, double top_px) {
  body_ +=
      fmt::format(R"(<path class="{}" d="M{:.1f} {}V{}"/>)", style, x.at(value), top_px, y.from);
}

void Chart::horizontal_rule(std::string_view style, double value) {
  body_ += fmt::format(R"(<path class="{}" d="M{} {:.1f}H{}"/>)", style, x.from, y.at(value), x.to);
}

void Chart::text(std::string_view style, double x_px, double y_px, std::string_view anchor,
                 std::string_view words) {
  body_ += fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)",
                       style, x_px, y_px, anchor, markup_text(words));
}

void Chart::trace(const std::vector<ChartPoint>& points) {
  std::string line;
  std::string dots;
  for (const ChartPoint& point : points) {
    line += fmt::format("{:.1f},{:.1f} ", x.at(point.x), y.at(point.y));
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)",
                        x.at(point.x), y.at(point.y), markup_text(point.title));
  }
  body_ += fmt::format(R"(<polyline points="{}"/>{})", line, dots);
}

std::string Chart::svg(double width_px, double height_px, std::string_view label) const {
  return fmt::format(
      R"(<svg class="curve" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", width_px,
      height_px, markup_text(label), body_);
}

}  // namespace flame::host::render
