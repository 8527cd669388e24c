#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flame::host::render {

// Maps the values from `low` to `high` onto the view box, from `from` to `to`.
struct ChartAxis {
  double low;
  double high;
  double from;
  double to;
  bool is_log = false;

  double at(double value) const;
  bool holds(double value) const { return value >= low && value <= high; }
};

struct ChartPoint {
  double x;
  double y;
  std::string title;  // Shown on hovering.
};

// A line chart in SVG. Arguments are values on its axes, or in the view box where they end in _px.
// A `style` is a class of the score page's style sheet. Text may be untrusted.
class Chart {
 public:
  Chart(const ChartAxis& x_axis, const ChartAxis& y_axis) : x(x_axis), y(y_axis) {}

  // A grid line and its label.
  void x_tick(double value, std::string_view label);
  void y_tick(double value, std::string_view label);
  void vertical_rule(std::string_view style, double value, double top_px);
  void horizontal_rule(std::string_view style, double value);
  void text(std::string_view style, double x_px, double y_px, std::string_view anchor,
            std::string_view words);
  // A line with a dot at each point.
  void trace(const std::vector<ChartPoint>& points);
  void add_markup(std::string_view markup) { body_ += markup; }

  std::string svg(double width_px, double height_px, std::string_view label) const;

  const ChartAxis x;
  const ChartAxis y;

 private:
  std::string body_;
};

}  // namespace flame::host::render
