#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "host/render/page_shell.h"
#include "host/render/score_style.h"
#include "host/scores/stress/stress_report.h"
#include "host/scores/stress/time_chart.h"
#include "host/scores/stress/verdict.h"
#include "host/support/text.h"
#include "host/viewer/assets.h"

namespace flame::host::scores::stress {
namespace {

constexpr size_t kMostSensorsDrawn = 6;

// Follows the benchmark report's.
constexpr std::string_view kStressStyle = R"css(
:root { --bad: #c5221f; }
@media (prefers-color-scheme: dark) { :root { --bad: #ff7b72; } }
.outcome { margin-top: 22px; font-size: 16px; }
.outcome > p { margin-top: 4px; color: inherit; }
.outcome > p:first-child { margin: 0; font-weight: 600; }
.outcome.bad { border-color: var(--bad); }
.outcome.bad > p:first-child { color: var(--bad); }
figure { margin-bottom: 10px; }
figcaption { display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 18px; font-size: 12px; }
figcaption b { color: var(--ink); font-size: 14px; font-weight: 600; }
figcaption i { display: inline-block; width: 20px; margin-right: 6px; vertical-align: 3px;
               border-top: 2px solid var(--line); }
figcaption .claim i { border-top-style: dashed; }
.colour-0 { --line: var(--probe); }
.colour-1 { --line: var(--log); }
.colour-2 { --line: #2e9469; }
.colour-3 { --line: #c0569b; }
.colour-4 { --line: #b08a10; }
.colour-5 { --line: var(--muted); }
.curve { margin-top: 0; }
.curve g path { fill: none; stroke: var(--line); stroke-width: 2; stroke-linejoin: round;
                stroke-linecap: round; }
.curve g circle { fill: var(--line); }
.curve g .range { stroke-width: 2.4; stroke-linecap: butt; opacity: 0.25; }
.curve .claim .trace { stroke-width: 1.3; stroke-dasharray: 5 5; }
.curve .claim circle, .curve .claim .range { display: none; }
.curve path.limit { stroke: var(--bad); stroke-dasharray: 6 4; }
.curve text.limit { fill: var(--bad); font-weight: 600; }
td:not(:first-child), th:not(:first-child) { text-align: right; }
)css";

std::string tagged(std::string_view tag, std::string_view text) {
  return fmt::format("<{}>{}</{}>", tag, render::markup_text(text), tag);
}

std::string each_tagged(std::string_view tag, const std::vector<std::string>& texts) {
  std::string html;
  for (const std::string& text : texts) html += tagged(tag, text);
  return html + '\n';
}

TimeChart clock_chart(const StressRun& run) {
  TimeChart chart{run.is_emulated() ? "The emulator's speed (MHz)" : "Measured clock (MHz)"};
  chart.height = 200;
  for (size_t colour = 0; const ClockHistory& clock : run.clocks) {
    chart.lines.push_back({&clock.measured, colour});
    chart.lines.push_back({&clock.claimed, colour++, true});
  }
  return chart;
}

TimeChart temperature_chart(const StressRun& run) {
  std::vector<const Series*> sensors;
  for (const Series& sensor : run.sensors) {
    if (!sensor.points.empty()) sensors.push_back(&sensor);
  }
  std::ranges::sort(sensors, std::greater{}, &Series::highest);
  TimeChart chart{.title = "Temperature (°C)", .height = 200, .from_zero = false};
  if (sensors.size() > kMostSensorsDrawn) {
    chart.title += fmt::format(", the hottest {} of {}", kMostSensorsDrawn, sensors.size());
    sensors.resize(kMostSensorsDrawn);
  }
  for (const Series* sensor : sensors) chart.lines.push_back({sensor, chart.lines.size()});
  if (run.limit_celsius) {
    chart.limit = {*run.limit_celsius, fmt::format("limit, {:g} °C", *run.limit_celsius)};
  }
  return chart;
}

std::string charts_html(const StressRun& run) {
  constexpr double kLowChart = 110;
  std::vector<TimeChart> charts{clock_chart(run), temperature_chart(run)};
  TimeChart& cooling = charts.emplace_back(
      TimeChart{.title = "The kernel's cooling (% of each device's range)", .height = kLowChart});
  for (const Series& device : run.cooling) {
    if (device.highest() > 0) cooling.lines.push_back({&device, cooling.lines.size()});
  }
  for (const LoadHistory& load : run.loads) {
    charts.push_back({fmt::format("{} load ({} verified a second)", load.rate.name,
                                  load.is_bytes() ? "MiB" : load.unit_name()),
                      {{&load.rate, 5}},
                      kLowChart,
                      load.is_bytes() ? 1.0 / (1 << 20) : 1});
  }
  // Only the first is labelled, since clusters tend to start within moments of each other.
  std::vector<ChartMark> moments;
  for (const ClockHistory& clock : run.clocks) {
    if (const auto fall = find_throttling(run, clock)) moments.push_back({fall->after_s});
  }
  for (TimeChart& chart : charts) chart.moments = moments;
  if (!moments.empty()) {
    std::ranges::min_element(charts[0].moments, {}, &ChartMark::at)->label = "throttling starts";
  }
  std::string html;
  for (const TimeChart& chart : charts) html += time_chart_html(chart, run.times_s);
  return html;
}

std::string table_html(const StressRun& run) {
  std::string html;
  for (const std::vector<std::string>& row : stress_table(run)) {
    html += "<tr>" + each_tagged(html.empty() ? "th" : "td", row) + "</tr>";
  }
  return "<div class=\"table\"><table>" + html + "</table></div>";
}

std::string facts_html(const StressRun& run) {
  std::string html;
  const auto add = [&](const std::string& name, const std::string& text) {
    if (!text.empty()) html += tagged("dt", name) + tagged("dd", text) + '\n';
  };
  for (const LoadHistory& load : run.loads) {
    add(load.rate.name + " load", fmt::format("{} at a time: {}; {} verified", load.workers,
                                              load.description, work_text(load, load.work_done)));
  }
  add("Limit", run.limit_celsius ? fmt::format("{:g} °C: {}", *run.limit_celsius, run.limit_source)
                                 : "none");
  add("Clock", "Timed once a second on a loaded CPU of each cluster");
  add("Lines", "In a long run, the mean of each bucket, with its range shaded");
  add("Kernel", support::joined({run.board.kernel_release, run.board.arch}));
  add("Agent", run.agent_version);
  constexpr int64_t kLatestUnixS = int64_t{1} << 36;
  add("Started", fmt::format("{:%Y-%m-%d %H:%M} UTC, by the board's clock",
                             fmt::gmtime(std::clamp<int64_t>(run.start_unix_s, 0, kLatestUnixS))));
  return "<dl class=\"facts\">" + html + "</dl>";
}

}  // namespace

void write_stress_html(std::ostream& out, const StressRun& run) {
  const std::string title = "Stress test: " + run.name;
  const bool is_good = run.ending == Ending::kFinished || run.ending == Ending::kInterrupted;
  std::string body = fmt::format(
      "<header>{}<p>{}{}</p></header>\n<main>\n<div class=\"card outcome{}\">{}</div>\n",
      tagged("h1", title),
      render::markup_text(support::joined({run.board.model, board::summarize_cores(run.board)})),
      run.is_emulated() ? "<mark>emulator</mark>" : "", is_good ? "" : " bad",
      each_tagged("p", stress_verdict(run)));
  if (const std::vector<std::string> warnings = stress_warnings(run); !warnings.empty()) {
    body += R"(<section class="warnings"><h2>Notes</h2><ul class="notes">)" +
            each_tagged("li", warnings) + "</ul></section>\n";
  }
  if (!run.times_s.empty()) {
    body += fmt::format("<section>{}</section>\n<section>{}</section>\n", charts_html(run),
                        table_html(run));
  }
  body += "<section class=\"methods\"><h2>The run</h2>" + facts_html(run) + "</section>\n</main>\n";
  const std::string style =
      fmt::format("{}{}{}", viewer::kPageStyle, render::kScoreStyle, kStressStyle);
  render::write_page(out, {.title = title, .style = style, .body = body});
}

}  // namespace flame::host::scores::stress
