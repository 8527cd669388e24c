#include <fmt/format.h>

#include <ostream>

#include "host/scores/model/changes.h"
#include "host/scores/model/counterparts.h"
#include "host/scores/model/published.h"
#include "host/scores/model/work.h"
#include "host/scores/views/cell_marks.h"
#include "host/scores/views/lead_wording.h"
#include "host/scores/views/sections.h"
#include "host/scores/views/wording.h"
#include "host/scores/views/writers.h"
#include "host/support/json.h"
#include "host/support/text.h"

namespace flame::host::scores::views {
namespace {

support::Json object_of(const NamedValues& pairs) {
  support::Json object = support::Json::object();
  for (const auto& [name, value] : pairs) object[name] = value;
  return object;
}

support::Json clock_json(const std::optional<CpuClock>& clock) {
  if (!clock) return {{"mhz", nullptr}, {"source", nullptr}};
  return {{"mhz", clock->mhz}, {"source", clock_source_key(clock->source)}};
}

support::Json change_json(const std::optional<ScoreChange>& change) {
  if (!change) return {};
  // In the order of Judgement.
  constexpr const char* kKeys[] = {"within_spread", "better", "worse", "spread_unknown"};
  return {{"percent", change->percent},
          {"spread_percent", support::or_null(change->spread_percent)},
          {"judgement", kKeys[static_cast<size_t>(change->judgement())]}};
}

// With what a reader of its change must know.
std::vector<std::string> notes_of(const Score& score, const Score* before) {
  std::vector<std::string> notes = score.notes;
  if (before && differ_in_inlining(*before, score)) notes.emplace_back(kInliningNote);
  return notes;
}

support::Json result_json(const Score& score, const BoardScores& board,
                          const Counterparts& counterparts) {
  const Figures figures = figures_of(score, board);
  const Metric metric = metric_of(score);
  const bool valid = figures.value.has_value();
  return {{"probe", score.probe},
          {"metric", score.metric},
          {"value", support::or_null(figures.value)},
          {"unit", score.unit},
          {"per_mhz", support::or_null(figures.per_mhz)},
          {"valid", valid},
          {"checks", object_of(score.checks)},
          {"invalid_reason", support::or_null(figures.invalid_reason)},
          {"title", metric.title},
          {"higher_is_better", metric.better == probes::Better::kUnknown
                                   ? support::Json()
                                   : support::Json(metric.better == probes::Better::kHigher)},
          {"threads", score.threads},
          {"cores", support::or_null(score.cores)},
          {"clock", clock_json(figures.clock)},
          {"bytes_per_cycle", support::or_null(figures.bytes_per_cycle)},
          {"cycles", support::or_null(figures.cycles)},
          {"scaling", support::or_null(figures.scaling)},
          {"spread", valid ? support::or_null(score.spread) : support::Json()},
          {"claimed", support::or_null(score.claimed)},
          {"origin", score.own_probe ? "probe" : "log"},
          {"program", support::or_null(score.program)},
          {"compiler", support::or_null(score.compiler)},
          {"flags", support::or_null(score.flags)},
          {"parameters", object_of(score.parameters)},
          {"notes", notes_of(score, counterparts.of(score))},
          {"topic", topic_name(metric.topic)},
          {"work", support::or_null(work_of(score))},
          {"approximate", metric.approximate},
          {"caveat", support::or_null(caveat_of(score))},
          {"change", change_json(counterparts.change_of(score))}};
}

support::Json description_json(const board::BoardDescription& board) {
  return {{"arch", support::or_null(board.arch)},
          {"model", support::or_null(board.model)},
          {"cores", support::or_null(board::summarize_cores(board))},
          {"kernel_release", support::or_null(board.kernel_release)},
          {"memory_bytes", support::or_null(board.memory_bytes)},
          {"emulator", support::or_null(board.emulator)}};
}

support::Json board_json(const BoardScores& board, const std::vector<BoardScores>& boards,
                         const Standings& standings) {
  const BoardScores* baseline = baseline_of(board, boards);
  support::Json json{
      {"name", board.name},
      {"clock", clock_json(board.clock)},
      {"quick", board.quick},
      {"emulated", is_emulated(board)},
      {"start_unix_s", support::or_null(board.start_unix_s)},
      {"description", board.description ? description_json(*board.description) : support::Json()},
      {"warnings", board_warnings(board)},
      {"cluster_clocks", support::Json::array()},
      {"results", support::Json::array()},
      {"latency_curves", support::Json::array()},
      {"rate_curves", support::Json::array()},
      {"baseline", baseline ? support::Json(baseline->name) : support::Json()},
      {"verdict", object_of(verdict_section(board, boards, standings).facts)}};
  for (const ClusterClock& clock : board.cluster_clocks) {
    json["cluster_clocks"].push_back({{"cores", clock.cores},
                                      {"measured_mhz", support::or_null(clock.measured_mhz)},
                                      {"method", support::or_null(clock.method)},
                                      {"claimed", clock_json(clock.claimed)}});
  }
  const Counterparts counterparts(board, baseline);
  for (const Score& score : board.scores)
    json["results"].push_back(result_json(score, board, counterparts));
  for (const LatencyCurve& curve : board.curves) {
    json["latency_curves"].push_back({{"cores", curve.cores},
                                      {"clock", clock_json(curve.clock)},
                                      {"footprint_bytes", curve.footprint_bytes},
                                      {"latency_ns", curve.latency_ns}});
  }
  for (const RateCurve& curve : board.rate_curves) {
    json["rate_curves"].push_back({{"probe", curve.probe},
                                   {"metric", curve.metric},
                                   {"unit", curve.unit},
                                   {"seconds", curve.seconds},
                                   {"values", curve.values}});
  }
  return json;
}

support::Json standing_json(const StandingRow& row, size_t board,
                            const std::vector<BoardScores>& boards) {
  const StandingCell& cell = row.cells[board];
  if (!cell.score) return {};
  return {{"value", support::or_null(cell.figures.value)},
          {"ratio", support::or_null(cell.raw.ratio)},
          {"wins", cell.raw.place == Place::kWinner},
          {"per_mhz", support::or_null(cell.figures.per_mhz)},
          {"per_mhz_ratio", support::or_null(cell.per_mhz.ratio)},
          {"wins_per_mhz", cell.per_mhz.place == Place::kWinner},
          {"threads", cell.score->threads},
          {"marks", marks_of(row, board, boards)}};
}

support::Json comparison_json(const Standings& standings, const std::vector<BoardScores>& boards) {
  support::Json json{{"rows", support::Json::array()}, {"leads", support::Json::array()}};
  for (const StandingRow& row : standings.rows) {
    support::Json cells = support::Json::array();
    for (size_t board = 0; board < boards.size(); ++board) {
      cells.push_back(standing_json(row, board, boards));
    }
    json["rows"].push_back({{"title", row_title(row)},
                            {"area", area_name(row.area)},
                            {"probe", row.sample->probe},
                            {"unit", row.sample->unit},
                            {"cells", std::move(cells)}});
  }
  for (const AreaLead& lead : area_leads(standings, boards)) {
    json["leads"].push_back(
        {{"area", area_name(lead.area)},
         {"leader", lead.leader ? support::Json(boards[*lead.leader].name) : support::Json()},
         {"ratio", support::or_null(lead.ratio)},
         {"text", lead.text}});
  }
  return json;
}

std::string csv_cell(const support::Json& value) {
  if (value.is_string()) return support::csv_text(value.get_ref<const std::string&>());
  if (value.is_number_float()) return fmt::format("{:.10g}", value.get<double>());
  return value.is_null() ? "" : value.dump();
}

// Keys of a result's JSON, or added to it below.
constexpr const char* kCsvColumns[] = {
    "board",           "probe",          "metric",  "threads",      "cores",
    "value",           "unit",           "mhz",     "clock_source", "per_mhz",
    "bytes_per_cycle", "cycles",         "scaling", "spread",       "claimed",
    "valid",           "invalid_reason", "quick",   "emulated",     "origin",
    "program",         "compiler",       "flags",   "parameters",   "checks",
    "notes",           "warnings",       "topic",   "work",         "caveat",
    "change_percent",  "judgement"};

}  // namespace

void write_score_json(std::ostream& out, const std::vector<BoardScores>& boards) {
  const Standings standings = standings_of(boards);
  support::Json json{{"boards", support::Json::array()},
                     {"comparison", comparison_json(standings, boards)},
                     {"published", support::Json::array()}};
  for (const BoardScores& board : boards)
    json["boards"].push_back(board_json(board, boards, standings));
  for (const PublishedScore& known : published_scores()) {
    json["published"].push_back({{"core", known.core},
                                 {"probe", known.probe},
                                 {"value", known.value},
                                 {"unit", known.unit},
                                 {"mhz", known.mhz},
                                 {"per_mhz", known.per_mhz()},
                                 {"build", support::or_null(known.build)},
                                 {"note", known.note},
                                 {"source", fmt::format("{}{}", known.site, known.path)}});
  }
  out << support::json_text(json) << '\n';
}

void write_score_csv(std::ostream& out, const std::vector<BoardScores>& boards) {
  // Without the byte order mark, Excel reads UTF-8 as the local code page.
  out << fmt::format("\xef\xbb\xbf{}\r\n", fmt::join(kCsvColumns, ","));
  for (const BoardScores& board : boards) {
    const std::string warnings = support::joined(board_warnings(board), " | ");
    const Counterparts counterparts(board, baseline_of(board, boards));
    for (const Score& score : board.scores) {
      support::Json row = result_json(score, board, counterparts);
      support::Json change = row["change"];
      row.update({{"board", board.name},
                  {"mhz", row["clock"]["mhz"]},
                  {"clock_source", row["clock"]["source"]},
                  {"quick", board.quick},
                  {"emulated", is_emulated(board)},
                  {"parameters", pairs_text(score.parameters)},
                  {"checks", pairs_text(score.checks)},
                  {"notes", support::joined(row["notes"].get<std::vector<std::string>>(), " | ")},
                  {"warnings", warnings},
                  {"change_percent", change["percent"]},
                  {"judgement", change["judgement"]}});
      const char* comma = "";
      for (const char* key : kCsvColumns) out << std::exchange(comma, ",") << csv_cell(row.at(key));
      out << "\r\n";
    }
  }
}

}  // namespace flame::host::scores::views
