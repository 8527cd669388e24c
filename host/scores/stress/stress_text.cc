#include <fmt/format.h>

#include <functional>

#include "host/profiling/views/report_cells.h"
#include "host/scores/stress/stress_report.h"
#include "host/scores/stress/verdict.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::scores::stress {

std::string stress_live_line(const StressRun& run) {
  const double now_s = run.elapsed_s();
  std::vector<std::string> parts{support::span_text(now_s) + " of " +
                                 support::span_text(run.planned_s)};
  if (const auto celsius = run.hottest.at(now_s)) {
    parts.push_back(fmt::format("{:.1f} °C", *celsius));
  }
  for (const ClockHistory& clock : run.clocks) {
    const auto mhz = clock.measured.at(now_s);
    if (!mhz) continue;
    const auto claimed = clock.claimed.at(now_s);
    parts.push_back(fmt::format("{:.0f} MHz{}", *mhz,
                                claimed ? fmt::format(" (cpufreq {:.0f})", *claimed) : ""));
  }
  for (const LoadHistory& load : run.loads) {
    const auto rate = load.rate.at(now_s);
    if (!rate) continue;
    const std::string label = load.rate.name == load.unit_name() ? "" : load.rate.name + " ";
    parts.push_back(label + work_text(load, *rate) + "/s");
  }
  return support::joined(parts);
}

std::vector<std::vector<std::string>> stress_table(const StressRun& run) {
  std::vector<host::views::TableRow> rows{{"", "At rest", "Lowest", "Median", "Highest", "Last"}};
  const auto add = [&](const std::string& title, const Series& series,
                       const std::function<std::string(double)>& text) {
    if (series.points.empty()) return;
    rows.push_back({support::printable(title), series.idle ? text(*series.idle) : "",
                    text(series.lowest()), text(series.median()), text(series.highest()),
                    text(series.points.back().value)});
  };
  const auto whole = [](double value) { return fmt::format("{:.0f}", value); };
  for (const ClockHistory& clock : run.clocks) {
    add(clock.measured.name + ", measured (MHz)", clock.measured, whole);
    add(clock.claimed.name + " (MHz)", clock.claimed, whole);
  }
  for (const Series& sensor : run.sensors) {
    add(sensor.name + " (°C)", sensor, [](double value) { return fmt::format("{:.1f}", value); });
  }
  for (const LoadHistory& load : run.loads) {
    add(fmt::format("{} load ({}/s)", load.rate.name, load.is_bytes() ? "MiB" : load.unit_name()),
        load.rate, [&](double rate) {
          return load.is_bytes() ? fmt::format("{:.1f}", rate / (1 << 20)) : whole(rate);
        });
  }
  return rows;
}

void write_stress_text(std::ostream& out, const StressRun& run) {
  out << support::printable(run.name) << (run.is_emulated() ? " (emulator)\n" : "\n");
  for (const std::string& sentence : stress_verdict(run))
    out << support::printable(sentence) << '\n';
  const std::vector<host::views::TableRow> rows = stress_table(run);
  if (rows.size() == 1) return;
  std::vector<host::views::TableColumn> columns(rows.front().size(), host::views::kNumberColumn);
  columns.front() = host::views::kTextColumn;
  out << '\n';
  for (const std::string& line : host::views::aligned_lines(columns, rows)) out << line << '\n';
}

}  // namespace flame::host::scores::stress
