#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <utility>

#include "common/arch/arch.h"
#include "host/scores/model/work.h"
#include "host/scores/views/sections.h"
#include "host/scores/views/wording.h"
#include "host/support/units.h"

namespace flame::host::scores::views {
namespace {

std::string date_text(int64_t unix_s) {
  const time_t time = unix_s;
  std::tm utc{};
  return gmtime_r(&time, &utc) ? fmt::format("{:%Y-%m-%d %H:%M} UTC", utc) : "";
}

std::string caches_text(const board::ClusterDescription& cluster) {
  std::vector<std::string> caches;
  bool from_cpuinfo = false;
  for (const board::CacheDescription& cache : cluster.caches) {
    if (!cache.size_bytes) continue;
    from_cpuinfo |= cache.source == "cpuinfo";
    const std::string type = cache.type == "unified" ? "" : cache.type;
    caches.push_back(support::joined(
        {fmt::format("L{}", cache.level), type, support::size_text(*cache.size_bytes)}, " "));
  }
  return support::joined(caches, ", ") + (from_cpuinfo ? " (claimed by cpuinfo)" : "");
}

// Of x86's hundred flags, only those that `info` explains.
std::string isa_text(const board::BoardDescription& board) {
  std::vector<std::string> parts;
  if (!arch::arch_info(arch::arch_named(board.arch)).cpuinfo_lists_flags) {
    for (const board::CpuDescription& cpu : board.cpus) add_once(parts, cpu.isa);
    return support::joined(parts, "; ");
  }
  for (const board::ClusterDescription& cluster : board.clusters) {
    for (const board::IsaFeature& feature : cluster.features) {
      if (!feature.meaning.empty()) add_once(parts, feature.name);
    }
  }
  return support::joined(parts, " ");
}

NamedValues description_facts(const board::BoardDescription& board) {
  NamedValues facts{{"Model", board.model},
                    {"Cores", board::summarize_cores(board)},
                    {"System", support::joined({board.arch, board.kernel_release}, ", Linux ")},
                    {"Memory", board.memory_bytes ? support::size_text(*board.memory_bytes) : ""},
                    {"Emulator", board.emulator},
                    {"Virtual machine", board.hypervisor}};
  std::vector<std::string> doubts;
  for (const board::ClusterDescription& cluster : board.clusters)
    add_once(doubts, cluster.core_doubt);
  facts.emplace_back("Note", support::joined(doubts, " "));
  facts.emplace_back("ISA", isa_text(board));
  std::vector<std::string> governors;
  for (const board::ClusterDescription& cluster : board.clusters) {
    add_once(governors, cluster.governor);
    const std::string caches = caches_text(cluster);
    if (caches.empty()) continue;
    facts.emplace_back(
        "Caches", support::joined({board.clusters.size() > 1 ? cluster.core : "", caches}, ": "));
  }
  facts.emplace_back("Governor", support::joined(governors, ", "));
  return facts;
}

NamedValues board_facts(const BoardScores& board) {
  NamedValues facts = board.description ? description_facts(*board.description) : NamedValues{};
  facts.emplace_back("Clock", board.clock ? clock_text(*board.clock) : "unknown");
  if (board.start_unix_s) facts.emplace_back("Started", date_text(*board.start_unix_s));
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

ReportTable clock_table(const BoardScores& board) {
  ReportTable table{{{"Cluster"}, {"Measured", true}, {"Claimed"}, {"Method"}}};
  for (const ClusterClock& clock : board.cluster_clocks) {
    table.rows.push_back(
        {{clock.cores, clock.measured_mhz ? figure_text(*clock.measured_mhz) + " MHz" : "unknown",
          clock.claimed ? clock_text(*clock.claimed) : "no claim", clock.method}});
  }
  return table;
}

// With one kind of core, its name need not stand in every row.
std::string short_place(const Score& score, const BoardScores& board) {
  std::string place = place_text(score);
  if (!board.description || board.description->clusters.size() != 1) return place;
  const std::string start = board.description->clusters[0].core + " (";
  if (!place.starts_with(start) || place.find(')', start.size()) == std::string::npos) return place;
  place.erase(0, start.size());
  place.erase(place.find(')'), 1);
  return place;
}

ScoreRow score_row(const Score& score, const BoardScores& board) {
  const Figures figures = figures_of(score, board);
  const Metric metric = metric_of(score);
  if (!figures.value)
    return {metric, {metric.title, short_place(score, board), "invalid", "", "", ""}};
  const std::string arithmetic = arithmetic_text(score, figures);
  std::string result = arithmetic.empty() ? amount_text(score.value, score)
                                          : arithmetic + " = " + normalized_text(score, figures);
  if (const std::string caveat = caveat_of(score); !caveat.empty()) result += " (" + caveat + ")";
  return {metric,
          {metric.title, short_place(score, board), result,
           score.spread ? fmt::format("{:.1f}%", *score.spread * 100) : "",
           figures.scaling ? fmt::format("{:.2f}x", *figures.scaling) : "",
           score.claimed ? amount_text(*score.claimed, score) : ""}};
}

// The figures of a run's events stand in one row. False for a score that is not one of them.
bool add_event_figure(const Score& score, const BoardScores& board, ReportTable& table) {
  constexpr std::string_view kMetrics[] = {"latency_p50_ms", "latency_p95_ms", "latency_p99_ms",
                                           "latency_max_ms", "fairness"};
  const auto* metric = std::ranges::find(kMetrics, score.metric);
  if (metric == std::end(kMetrics)) return false;
  const size_t column = 2 + (metric - kMetrics);
  const std::string name = support::joined({score.probe, caveat_of(score)}, ": ");
  const auto belongs = [&](const std::vector<std::string>& cells) {
    return cells[0] == name && cells[1] == short_place(score, board) && cells[column].empty();
  };
  if (table.rows.empty() || !belongs(table.rows.back().cells)) {
    table.rows.push_back({{name, short_place(score, board), "", "", "", "", ""}});
  }
  std::string& cell = table.rows.back().cells[column];
  cell = score.metric == "fairness" ? figure_text(score.value) : amount_text(score.value, score);
  if (!figures_of(score, board).value) cell = "invalid";
  return true;
}

// What our probes were run with. A log's few parameters stand among the notes.
ReportTable settings_table(const BoardScores& board) {
  ReportTable table{{{"Probe"}, {"Parameters"}}, {}, "Parameters"};
  for (const Score& score : board.scores) {
    const std::vector<std::string> cells{score.probe, pairs_text(score.parameters)};
    if (score.own_probe && !cells[1].empty() &&
        std::ranges::count(table.rows, cells, &ReportRow::cells) == 0) {
      table.rows.push_back({cells});
    }
  }
  return table;
}

std::vector<ReportTable> score_tables(const BoardScores& board) {
  ReportTable events{{{"Time of an event"},
                      {"On"},
                      {"Median", true},
                      {"95%", true},
                      {"99%", true},
                      {"Longest", true},
                      {"Fairness", true}}};
  std::vector<ScoreRow> rows;
  for (const Score& score : board.scores) {
    if (!add_event_figure(score, board, events)) rows.push_back(score_row(score, board));
  }
  std::vector<ReportTable> tables = grouped_tables({{"Benchmark"},
                                                    {"On"},
                                                    {"Result"},
                                                    {"Spread", true},
                                                    {"Scaling", true},
                                                    {"Kernel says", true}},
                                                   std::move(rows));
  events.drop_empty_columns();
  tables.insert(tables.begin() + (tables.empty() ? 0 : 1), std::move(events));
  tables.push_back(settings_table(board));
  std::erase_if(tables, [](const ReportTable& table) { return table.rows.empty(); });
  return tables;
}

// Scores share their notes, so each is said once, after the probes that it concerns.
std::vector<ReportNote> score_notes(const BoardScores& board) {
  std::vector<std::string> texts;
  std::map<size_t, std::vector<std::string>> probes;
  for (const Score& score : board.scores) {
    const std::string build = build_text(score);
    std::vector<std::string> said{score.program, build.empty() ? "" : "built with " + build,
                                  score.own_probe ? "" : pairs_text(score.parameters)};
    said.insert(said.end(), score.notes.begin(), score.notes.end());
    for (const std::string& text : said) {
      if (!text.empty()) add_once(probes[add_once(texts, text)], score.probe);
    }
  }
  std::vector<ReportNote> notes;
  notes.reserve(texts.size());
  for (const auto& [index, names] : probes)
    notes.push_back({support::joined(names, ", ") + ": " + texts[index]});
  return notes;
}

}  // namespace

void ReportTable::drop_empty_columns() {
  for (size_t i = columns.size(); i-- > 0;) {
    if (std::ranges::any_of(rows, [&](const ReportRow& row) { return !row.cells[i].empty(); })) {
      continue;
    }
    columns.erase(columns.begin() + i);
    for (ReportRow& row : rows) row.cells.erase(row.cells.begin() + i);
  }
}

std::vector<ReportTable> grouped_tables(const std::vector<ReportColumn>& columns,
                                        std::vector<ScoreRow> rows) {
  std::ranges::stable_sort(rows, {}, [](const ScoreRow& row) { return row.metric.topic; });
  std::vector<ReportTable> tables;
  for (const bool details : {false, true}) {
    ReportTable table{columns, {}, details ? "More figures" : ""};
    std::optional<probes::Topic> topic;
    for (const ScoreRow& row : rows) {
      if (row.metric.detail != details) continue;
      if (std::exchange(topic, row.metric.topic) != row.metric.topic) {
        table.rows.push_back(
            {.cells = {std::string(topic_name(row.metric.topic))}, .is_heading = true});
        table.rows.back().cells.resize(columns.size());
      }
      table.rows.push_back({row.cells});
    }
    table.drop_empty_columns();
    if (!table.rows.empty()) tables.push_back(std::move(table));
  }
  return tables;
}

ReportSection board_section(const BoardScores& board) {
  ReportSection section{board_label(board), board_facts(board), {}, score_notes(board)};
  if (!board.cluster_clocks.empty()) section.tables.push_back(clock_table(board));
  if (board.scores.empty()) {
    section.notes.push_back({"No results."});
  } else {
    std::ranges::move(score_tables(board), std::back_inserter(section.tables));
  }
  return section;
}

std::vector<std::string> board_warnings(const BoardScores& board) {
  std::vector<std::string> warnings = board.warnings;
  for (const Score& score : board.scores) {
    const Figures figures = figures_of(score, board);
    if (!figures.value) {
      add_once(warnings, fmt::format("{} on {} is invalid: {}", score.probe, place_text(score),
                                     figures.invalid_reason));
    } else if (!figures.clock && !score.clock &&
               metric_of(score).normalization != probes::Normalization::kNone) {
      add_once(warnings,
               "The clock is unknown, so scores are raw. For per-MHz figures, give --mhz N or put "
               "the board's /proc/cpuinfo, if it names the clock, in the same file as the log.");
    }
  }
  return warnings;
}

ReportSection warning_section(const std::vector<BoardScores>& boards) {
  ReportSection section{"Warnings"};
  for (const BoardScores& board : boards) {
    for (const std::string& warning : board_warnings(board)) {
      section.notes.push_back({boards.size() > 1 ? board.name + ": " + warning : warning});
    }
  }
  return section;
}

ReportSection method_section(const std::vector<BoardScores>& boards) {
  ReportSection section{"Methods"};
  std::vector<std::string> probes;
  bool has_logs = false;
  bool has_builds = false;
  for (const BoardScores& board : boards) {
    for (const Score& score : board.scores) {
      if (score.own_probe && probes::find_probe(score.probe)) add_once(probes, score.probe);
      (is_users_build(score, board) ? has_builds : has_logs) |= !score.own_probe;
    }
  }
  for (const std::string& probe : probes)
    section.facts.emplace_back(probe, probes::find_probe(probe)->method);
  if (!probes.empty()) {
    section.facts.emplace_back("Spread",
                               "The distance between the quartiles of a probe's repeats, over "
                               "their median. A change is marked better or worse only beyond the "
                               "spreads of both runs together.");
    section.facts.emplace_back(
        "Clock",
        "Measured on the probe's cores before and after it, by a cycle counter or a chain of "
        "dependent instructions. A score uses the mean of the two, unless --mhz overrides it.");
  }
  if (has_builds) {
    section.facts.emplace_back("Your build",
                               "flamehost ran your program, and measured the clock around it. The "
                               "figures are those that the program printed.");
  }
  if (has_logs) {
    section.facts.emplace_back("Logs",
                               "Figures are those that the reference program printed. flamehost "
                               "did not run it, and knows of its build only what the log says.");
  }
  section.facts.emplace_back(
      "Per MHz",
      "A score divided by the clock that it ran at. It compares core designs, and suits only work "
      "that the core alone limits. Only one-thread scores are ranked; scaling is a score on "
      "several threads over that on one.");
  return section;
}

}  // namespace flame::host::scores::views
