#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <tuple>

#include "common/base/error.h"
#include "host/profiling/latency/explanation.h"
#include "host/profiling/latency/tables.h"
#include "host/profiling/latency_report/writers.h"
#include "host/profiling/model/recorded_time.h"
#include "host/profiling/views/report_cells.h"
#include "host/profiling/views/summary.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::latency_report {
namespace {

using latency::length_text;
using views::kNumberColumn;
using views::kTextColumn;
using views::TableRow;

constexpr size_t kRowsOfHead = 5;
constexpr size_t kUsualCauses = 10;
constexpr size_t kUsualRows = 30;
// Unless every row fits, so that one busy thread does not fill the table.
constexpr size_t kRowsOfThread = 6;

void write_table(std::ostream& out, const std::vector<views::TableColumn>& columns,
                 const std::vector<TableRow>& rows, size_t all_rows) {
  out << '\n';
  for (const std::string& line : views::aligned_lines(columns, rows)) out << line << '\n';
  if (const size_t left_out = all_rows - (rows.size() - 1); left_out > 0) {
    out << fmt::format("... and {} more\n", support::grouped(left_out));
  }
}

void write_causes(std::ostream& out, const latency::WaitIndex& index,
                  const latency::Ranking& ranking) {
  if (ranking.causes == 0) {
    out << "\nNo wait stands out from the usual ones of its thread.\n";
    return;
  }
  std::vector<TableRow> rows = {{"at", "times", "unusual waits, with the worst of each cause"}};
  for (const latency::RankedWait& ranked : ranking.waits) {
    if (ranked.times == 0) break;
    rows.push_back({support::seconds_text(base::to_seconds(ranked.wait->start_ns), 3),
                    support::grouped(ranked.times), cause_sentence(index, ranked)});
  }
  write_table(out, {kNumberColumn, kNumberColumn, kTextColumn}, rows, ranking.causes);
}

TableRow figure_cells(const latency::Figures& figures) {
  return {support::grouped(figures.count), length_text(figures.p50_ns), length_text(figures.p99_ns),
          length_text(figures.max_ns), length_text(figures.total_ns)};
}

std::vector<views::TableColumn> figure_columns(size_t text_columns) {
  std::vector columns(5, kNumberColumn);
  columns.insert(columns.end(), text_columns, kTextColumn);
  return columns;
}

void write_spans(std::ostream& out, const model::Profile& profile, size_t max_rows) {
  const std::vector<latency::SpanRow> spans = latency::span_rows(profile);
  if (spans.empty()) return;
  std::vector<TableRow> rows = {{"count", "median", "99th", "max", "total", "span"}};
  for (const latency::SpanRow& span : spans) {
    if (rows.size() > max_rows) break;
    rows.emplace_back(figure_cells(span.figures))
        .push_back(latency::name_text(profile.strings[span.name]));
  }
  write_table(out, figure_columns(1), rows, spans.size());
}

std::string where_text(const latency::WaitIndex& index, const latency::WaitRow& row) {
  if (row.places > 1) return support::grouped(row.places) + " places";
  const latency::Place& place = index.places().of(row.longest->stack);
  if (place.id == 0) return std::string(model::kNoStackName);
  return place_text(index.profile(), place, row.longest->state) +
         (place.awaited == latency::Awaited::kLock && place.call.empty() ? " (lock)" : "");
}

// " from poll_bus": the innermost caller that tells two rows apart. Empty if `other` has them all.
std::string caller_text(const latency::WaitIndex& index, const latency::WaitRow& row,
                        const latency::WaitRow& other) {
  const auto own = index.places().own_frames(row.longest->stack);
  const auto others = index.places().own_frames(other.longest->stack);
  const auto differs =
      std::mismatch(own.rbegin(), own.rend(), others.rbegin(), others.rend(), [](auto* a, auto* b) {
        return a->function == b->function;
      }).first;
  if (differs == own.rend()) return "";
  return ((*differs)->wait_mechanism ? " via " : " from ") +
         latency::name_text(index.profile().strings[(*differs)->function]);
}

std::string wakers_text(const latency::WaitIndex& index, const latency::WaitRow& row) {
  if (!row.waker) return "";
  if (!row.has_several_wakers) return waker_text(index, *row.waker);
  const model::Profile& profile = index.profile();
  return "threads named " +
         latency::name_text(profile.strings[profile.threads[row.waker->thread].name]);
}

std::vector<TableRow> wait_lines(const latency::WaitIndex& index,
                                 const std::vector<const latency::WaitRow*>& rows) {
  using Look = std::tuple<model::ThreadId, model::ThreadState, std::string>;
  const auto look_of = [&](const latency::WaitRow& row) {
    return Look{row.longest->thread, row.longest->state, where_text(index, row)};
  };
  std::map<Look, std::vector<const latency::WaitRow*>> alike;
  for (const latency::WaitRow* row : rows) alike[look_of(*row)].push_back(row);

  std::vector<TableRow> lines = {{"count", "median", "99th", "max", "total", "thread", "state",
                                  "in",
                                  index.profile().scheduling.has_wakeups ? "mostly woken by" : ""}};
  for (const latency::WaitRow* row : rows) {
    const model::Wait& wait = *row->longest;
    TableRow& cells = lines.emplace_back(figure_cells(row->figures));
    if (row->partial == row->figures.count) cells[1] = cells[2] = "";
    if (wait.is_partial) cells[3].insert(cells[3].begin(), '>');
    std::string where = where_text(index, *row);
    if (const auto& twins = alike[look_of(*row)]; twins.size() > 1) {
      where += caller_text(index, *row, *twins[twins[0] == row ? 1 : 0]);
    }
    if (row->borrowed > 0) where += fmt::format(", {} borrowed", support::grouped(row->borrowed));
    cells.insert(cells.end(),
                 {index.label_of(wait.thread), std::string(model::info_of(wait.state).name), where,
                  wakers_text(index, *row)});
  }
  return lines;
}

// Each thread's rows are together. Threads with unusual waits lead, and idle ones come last.
void write_waits(std::ostream& out, const latency::WaitIndex& index,
                 const latency::Ranking& ranking, size_t max_rows) {
  std::vector<latency::WaitRow> waits = wait_rows(index, latency::Preemptions::kByThread);
  std::vector<std::pair<size_t, uint64_t>> importance(index.task_count());
  for (size_t place = 0; place < ranking.waits.size() && ranking.waits[place].times > 0; ++place) {
    size_t& rank = importance[index.task_of(ranking.waits[place].wait->thread)].first;
    rank = std::max(rank, ranking.waits.size() - place);
  }
  const auto task_of = [&](const latency::WaitRow& row) {
    return index.task_of(row.longest->thread);
  };
  for (const latency::WaitRow& row : waits) importance[task_of(row)].second += row.figures.count;

  // Every thread's first rows are chosen before any thread's later ones.
  std::vector<size_t> seen(index.task_count());
  std::vector<std::pair<size_t, const latency::WaitRow*>> turns;
  turns.reserve(waits.size());
  for (const latency::WaitRow& row : waits)
    turns.emplace_back(seen[task_of(row)]++ / kRowsOfThread, &row);
  const auto thread_order = [&](const auto& turn) {
    return std::pair(importance[task_of(*turn.second)], ~task_of(*turn.second));
  };
  std::ranges::stable_sort(turns, std::greater{}, thread_order);
  std::ranges::stable_sort(turns, {}, &std::pair<size_t, const latency::WaitRow*>::first);
  turns.resize(std::min(turns.size(), max_rows));
  std::ranges::stable_sort(turns, std::greater{}, thread_order);

  std::vector<const latency::WaitRow*> shown;
  shown.reserve(turns.size());
  for (const auto& [turn, row] : turns) shown.push_back(row);
  write_table(out, figure_columns(4), wait_lines(index, shown), waits.size());
}

void write_run_queue(std::ostream& out, const latency::WaitIndex& index, size_t max_rows) {
  std::vector<model::RunQueueTime> totals = index.profile().scheduling.run_queue_times;
  if (totals.empty()) return;
  std::ranges::stable_sort(totals, std::greater{}, &model::RunQueueTime::duration_ns);
  std::vector<TableRow> rows = {{"total", "waiting for a CPU, by the kernel's count"}};
  for (const model::RunQueueTime& total : totals) {
    if (rows.size() > max_rows) break;
    rows.push_back({length_text(total.duration_ns), index.label_of(total.thread)});
  }
  write_table(out, {kNumberColumn, kTextColumn}, rows, totals.size());
}

bool has_waits(const model::Profile& profile) {
  return !profile.scheduling.waits.empty() || !profile.scheduling.filtered_out.empty();
}

void write_heading(std::ostream& out, const model::Profile& profile) {
  uint64_t waits = 0;
  for (const model::Wait& wait : profile.scheduling.waits) waits += wait.count;
  uint64_t spans = 0;
  for (const model::Span& span : profile.spans) spans += span.count;
  const auto counted = [](uint64_t count, const char* noun) {
    return fmt::format("{} {}{}", support::grouped(count), noun, count == 1 ? "" : "s");
  };
  const std::string board = views::board_line(profile.origin);
  out << support::printable(views::profile_title(profile.origin) +
                            (board.empty() ? "" : " (" + board + ")"))
      << '\n'
      << support::joined({support::duration_text(model::recorded_ns(profile)),
                          has_waits(profile) ? counted(waits, "wait") : "",
                          profile.spans.empty() ? "" : counted(spans, "span"),
                          has_waits(profile) && !profile.scheduling.has_wakeups
                              ? "no wake-ups, so sleeping includes waiting for a CPU"
                              : ""},
                         " · ")
      << '\n';
  if (const std::string filters = views::filter_line(profile); !filters.empty()) {
    out << support::printable(filters) << '\n';
  }
}

}  // namespace

void check_has_latency(const model::Profile& profile, const std::string& source) {
  const auto is_off_cpu = [](const model::Measure& measure) {
    return measure.kind == model::MeasureKind::kOffCpu;
  };
  const bool is_recording =
      profile.origin.format == model::SourceFormat::kOwn && !model::has_bare_stacks(profile);
  if (!profile.spans.empty() || (is_recording && std::ranges::any_of(profile.measures, is_off_cpu)))
    return;
  throw base::Error(fmt::format(
      "{} has {}; record with `flamehost connect BOARD --off-cpu`, or mark spans with flame_span.h",
      source,
      is_recording ? "neither waits nor spans"
                   : "no single waits or spans, which only a recording keeps"));
}

void write_latency_text(std::ostream& out, const model::Profile& profile, size_t max_rows) {
  const size_t max_causes = max_rows > 0 ? max_rows : kUsualCauses;
  if (max_rows == 0) max_rows = kUsualRows;
  write_heading(out, profile);
  if (profile.scheduling.waits.empty()) {
    write_spans(out, profile, max_rows);
    out << (has_waits(profile) ? "\nNo wait passes the filters.\n"
                               : "\nNo waits were recorded. They need --off-cpu.\n");
    return;
  }
  const latency::WaitIndex index(profile);
  const latency::Ranking ranking = rank_waits(index, max_causes);
  write_causes(out, index, ranking);
  write_spans(out, profile, max_rows);
  write_waits(out, index, ranking, max_rows);
  if (profile.scheduling.lacks_short_waits) {
    out << "The agent that made this recording summed some waits of under 10 ms without counting "
           "them. They are\n"
           "left out, so counts are too low and percentiles too high; record again to have them.\n";
  }
  if (!profile.scheduling.has_wakeups) write_run_queue(out, index, max_causes);
}

void write_latency_head(std::ostream& out, const model::Profile& profile) {
  if (!profile.scheduling.waits.empty()) {
    const latency::WaitIndex index(profile);
    write_causes(out, index, rank_waits(index, kRowsOfHead));
  }
  write_spans(out, profile, kRowsOfHead);
}

}  // namespace flame::host::latency_report
