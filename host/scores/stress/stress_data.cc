#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "common/base/error.h"
#include "host/scores/stress/stress_report.h"
#include "host/scores/stress/verdict.h"
#include "host/support/json.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::scores::stress {
namespace {

constexpr int kJsonVersion = 1;

const char* ending_key(Ending ending) {
  constexpr std::array kKeys{"finished",     "interrupted", "too_hot",
                             "wrong_result", "failed",      "broke_off"};
  return kKeys.at(static_cast<size_t>(ending));
}

std::optional<double> rounded_at(const Series& series, double seconds) {
  const auto value = series.at(seconds);
  return value ? std::optional(std::round(*value * 1000) / 1000) : std::nullopt;
}

// One for each reading.
support::Json values_json(const StressRun& run, const Series& series) {
  support::Json values = support::Json::array();
  for (const double seconds : run.times_s)
    values.push_back(support::or_null(rounded_at(series, seconds)));
  return values;
}

support::Json cluster_json(const StressRun& run, size_t index) {
  const ClockHistory& clock = run.clocks[index];
  support::Json cluster{{"cpus", run.board.clusters[index].cpus}, {"throttled", nullptr}};
  const auto fall = find_throttling(run, clock);
  if (can_judge(run, clock)) cluster["throttled"] = fall.has_value();
  cluster["throttling"] = !fall ? support::Json()
                                : support::Json{{"from_mhz", fall->from_mhz},
                                                {"to_mhz", fall->to_mhz},
                                                {"after_s", fall->after_s},
                                                {"celsius", support::or_null(fall->celsius)}};
  cluster["idle_mhz"] = support::or_null(clock.measured.idle);
  cluster["measured_mhz"] = values_json(run, clock.measured);
  cluster["cpufreq_mhz"] = values_json(run, clock.claimed);
  return cluster;
}

struct CsvColumns {
  std::string heading = "seconds";
  std::vector<const Series*> series;
};

CsvColumns csv_columns(const StressRun& run) {
  CsvColumns columns;
  const auto add = [&](const Series& series, const std::string& unit) {
    if (series.points.empty()) return;
    columns.series.push_back(&series);
    columns.heading += ',' + support::csv_text(series.name + " (" + unit + ")");
  };
  for (const ClockHistory& clock : run.clocks) {
    add(clock.measured, run.is_emulated() ? "MHz, emulator" : "MHz");
    add(clock.claimed, "MHz");
  }
  for (const Series& sensor : run.sensors) add(sensor, "Celsius");
  for (const Series& device : run.cooling) add(device, "%");
  for (const LoadHistory& load : run.loads) add(load.rate, load.unit_name() + "/s");
  columns.heading += '\n';
  return columns;
}

std::string csv_row(const CsvColumns& columns, double seconds) {
  std::string row = fmt::format("{}", seconds);
  for (const Series* series : columns.series) {
    const auto value = rounded_at(*series, seconds);
    row += value ? fmt::format(",{}", *value) : ",";
  }
  return row + '\n';
}

}  // namespace

void write_stress_json(std::ostream& out, const StressRun& run) {
  support::Json json{{"version", kJsonVersion},
                     {"board", run.name},
                     {"emulated", run.is_emulated()},
                     {"start_unix_s", run.start_unix_s},
                     {"planned_s", run.planned_s},
                     {"elapsed_s", run.elapsed_s()},
                     {"ending", ending_key(run.ending)},
                     {"verdict", stress_verdict(run)},
                     {"warnings", stress_warnings(run)},
                     {"limit_celsius", support::or_null(run.limit_celsius)},
                     {"times_s", run.times_s}};
  for (const char* key : {"clusters", "sensors", "cooling", "loads"})
    json[key] = support::Json::array();
  for (size_t i = 0; i < run.clocks.size(); ++i) json["clusters"].push_back(cluster_json(run, i));
  for (const Series& sensor : run.sensors) {
    json["sensors"].push_back({{"name", sensor.name},
                               {"idle_celsius", support::or_null(sensor.idle)},
                               {"celsius", values_json(run, sensor)}});
  }
  for (const Series& device : run.cooling) {
    json["cooling"].push_back({{"name", device.name}, {"percent", values_json(run, device)}});
  }
  for (const LoadHistory& load : run.loads) {
    json["loads"].push_back({{"name", load.rate.name},
                             {"description", load.description},
                             {"workers", load.workers},
                             {"unit", load.unit_name()},
                             {"verified", load.work_done},
                             {"per_s", values_json(run, load.rate)}});
  }
  out << support::json_text(json, support::kOneLine) << '\n';
}

void write_stress_csv(std::ostream& out, const StressRun& run) {
  const CsvColumns columns = csv_columns(run);
  out << columns.heading;
  for (const double seconds : run.times_s) out << csv_row(columns, seconds);
}

void ReadingsFile::update(const StressRun& run) {
  const CsvColumns columns = csv_columns(run);
  // It stays empty if a write fails, so that the next one starts afresh.
  if (std::exchange(heading_, {}) != columns.heading) {
    support::write_file(path_, [&](std::ostream& out) { write_stress_csv(out, run); });
    out_ = std::ofstream(path_, std::ios::binary | std::ios::app);
    rows_ = run.times_s.size();
  }
  for (; rows_ < run.times_s.size(); ++rows_) out_ << csv_row(columns, run.times_s[rows_]);
  if (!out_.flush()) throw base::errno_error("cannot write " + path_);
  heading_ = columns.heading;
}

}  // namespace flame::host::scores::stress
