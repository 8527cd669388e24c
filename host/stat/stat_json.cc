#include <cmath>

#include "host/stat/metrics.h"
#include "host/stat/stat_views.h"
#include "host/support/json.h"
#include "common/options/meaning_name.h"

namespace flame {
namespace {

constexpr int kVersion = 1;
constexpr double kLargestInteger = 9e18;

// A whole count is written with no fraction, for readers that parse it as an integer.
Json count_or_null(std::optional<double> value) {
  const bool is_whole = value && std::abs(*value) < kLargestInteger && *value == std::floor(*value);
  return is_whole ? Json(static_cast<int64_t>(*value)) : or_null(value);
}

const char* status_of(const Count& count) {
  if (!count.is_supported) return "unsupported";
  if (count.series.values.empty()) return "not-counted";
  return count.is_scaled() ? "scaled" : "counted";
}

Json figure_json(const DerivedFigure& figure) {
  Json json = {{"name", figure.key}, {"value", figure.value}};
  if (!figure.cpus.empty()) json["cpus"] = figure.cpus;
  return json;
}

Json count_json(const Count& count, const Tally& tally, const StatSubject& subject) {
  Json json = {{"name", count.name},
               {"value", count_or_null(count.series.mean())},
               {"unit", or_null(count.unit)},
               {"status", status_of(count)},
               {"reason", or_null(count.reason)},
               {"counted_percent", or_null(count.counted_percent())},
               {"metric", nullptr},
               {"meaning", nullptr}};
  if (count.meaning != wire::MEANING_AS_NAMED) json["meaning"] = meaning_name(count.meaning);
  if (const auto metric = metric_of(count, tally, subject.is_whole_system)) {
    json["metric"] = figure_json(*metric);
  }
  if (tally.elapsed_s.values.size() < 2) return json;
  json["stddev"] = or_null(count.series.standard_deviation());
  json["spread_percent"] = or_null(count.series.spread_percent());
  json["values"] = Json::array();
  for (const double value : count.series.values) json["values"].push_back(count_or_null(value));
  return json;
}

Json tally_json(const char* kind, const Tally& tally, const StatSubject& subject) {
  Json counters = Json::array();
  for (const Count& count : tally.counts) counters.push_back(count_json(count, tally, subject));
  Json stalls = Json::array();
  for (const DerivedFigure& total : stall_totals(tally)) stalls.push_back(figure_json(total));
  return {{"version", kVersion},    {"kind", kind},
          {"board", subject.board}, {"target", subject.target},
          {"counters", counters},   {"elapsed_s", or_null(tally.elapsed_s.mean())},
          {"stall_totals", stalls}};
}

void write_json_line(std::ostream& out, const Json& json) {
  out << json_text(json, kOneLine) << '\n';
}

}  // namespace

void write_interval_json(std::ostream& out, const StatSubject& subject,
                         const StatInterval& interval) {
  Json json = tally_json("interval", interval.tally, subject);
  json["time_s"] = interval.end_s;
  write_json_line(out, json);
}

void write_stat_json(std::ostream& out, const StatSubject& subject, const StatResult& result) {
  Json json = tally_json("total", result.tally, subject);
  json["elapsed_spread_percent"] = or_null(result.tally.elapsed_s.spread_percent());
  json["user_s"] = or_null(result.tally.user_s.mean());
  json["system_s"] = or_null(result.tally.system_s.mean());
  for (size_t run = 0; run < result.ends.size(); ++run) {
    const wire::End& end = result.ends[run];
    json["runs"].push_back({{"elapsed_s", result.tally.elapsed_s.values.at(run)},
                            {"exit_code", end.has_exit_code() ? Json(end.exit_code()) : Json()},
                            {"signal", end.has_signal() ? Json(end.signal()) : Json()}});
  }
  json["warnings"] = result.warnings;
  write_json_line(out, json);
}

}  // namespace flame
