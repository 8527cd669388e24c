#include <cmath>

#include "common/options/meaning_name.h"
#include "host/stat/metrics.h"
#include "host/stat/stat_views.h"
#include "host/support/json.h"

namespace flame::host::stat {
namespace {

constexpr int kVersion = 1;
constexpr double kLargestInteger = 9e18;

// A whole count is written with no fraction, for readers that parse it as an integer.
support::Json count_or_null(std::optional<double> value) {
  const bool is_whole = value && std::abs(*value) < kLargestInteger && *value == std::floor(*value);
  return is_whole ? support::Json(static_cast<int64_t>(*value)) : support::or_null(value);
}

const char* status_of(const Count& count) {
  if (!count.is_supported) return "unsupported";
  if (count.series.values.empty()) return "not-counted";
  return count.is_scaled() ? "scaled" : "counted";
}

support::Json figure_json(const DerivedFigure& figure) {
  support::Json json = {{"name", figure.key}, {"value", figure.value}};
  if (!figure.cpus.empty()) json["cpus"] = figure.cpus;
  return json;
}

support::Json count_json(const Count& count, const Tally& tally, const StatSubject& subject) {
  support::Json json = {{"name", count.name},
                        {"value", count_or_null(count.series.mean())},
                        {"unit", support::or_null(count.unit)},
                        {"status", status_of(count)},
                        {"reason", support::or_null(count.reason)},
                        {"counted_percent", support::or_null(count.counted_percent())},
                        {"metric", nullptr},
                        {"meaning", nullptr}};
  if (count.meaning != wire::MEANING_AS_NAMED)
    json["meaning"] = options::meaning_name(count.meaning);
  if (const auto metric = metric_of(count, tally, subject.is_whole_system)) {
    json["metric"] = figure_json(*metric);
  }
  if (tally.elapsed_s.values.size() < 2) return json;
  json["stddev"] = support::or_null(count.series.standard_deviation());
  json["spread_percent"] = support::or_null(count.series.spread_percent());
  json["values"] = support::Json::array();
  for (const double value : count.series.values) json["values"].push_back(count_or_null(value));
  return json;
}

support::Json tally_json(const char* kind, const Tally& tally, const StatSubject& subject) {
  support::Json counters = support::Json::array();
  for (const Count& count : tally.counts) counters.push_back(count_json(count, tally, subject));
  support::Json stalls = support::Json::array();
  for (const DerivedFigure& total : stall_totals(tally)) stalls.push_back(figure_json(total));
  return {{"version", kVersion},    {"kind", kind},
          {"board", subject.board}, {"target", subject.target},
          {"counters", counters},   {"elapsed_s", support::or_null(tally.elapsed_s.mean())},
          {"stall_totals", stalls}};
}

void write_json_line(std::ostream& out, const support::Json& json) {
  out << support::json_text(json, support::kOneLine) << '\n';
}

}  // namespace

void write_interval_json(std::ostream& out, const StatSubject& subject,
                         const StatInterval& interval) {
  support::Json json = tally_json("interval", interval.tally, subject);
  json["time_s"] = interval.end_s;
  write_json_line(out, json);
}

void write_stat_json(std::ostream& out, const StatSubject& subject, const StatResult& result) {
  support::Json json = tally_json("total", result.tally, subject);
  json["elapsed_spread_percent"] = support::or_null(result.tally.elapsed_s.spread_percent());
  json["user_s"] = support::or_null(result.tally.user_s.mean());
  json["system_s"] = support::or_null(result.tally.system_s.mean());
  for (size_t run = 0; run < result.ends.size(); ++run) {
    const wire::End& end = result.ends[run];
    json["runs"].push_back(
        {{"elapsed_s", result.tally.elapsed_s.values.at(run)},
         {"exit_code", end.has_exit_code() ? support::Json(end.exit_code()) : support::Json()},
         {"signal", end.has_signal() ? support::Json(end.signal()) : support::Json()}});
  }
  json["warnings"] = result.warnings;
  write_json_line(out, json);
}

}  // namespace flame::host::stat
