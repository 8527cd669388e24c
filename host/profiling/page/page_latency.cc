#include "host/profiling/page/page_latency.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <unordered_map>

#include "host/profiling/latency/explanation.h"
#include "host/profiling/latency/tables.h"
#include "host/profiling/page/page_columns.h"
#include "host/support/text.h"

namespace flame::host::page {
namespace {

using WaitRows = std::vector<const model::Wait*>;

constexpr size_t kMostUnusualWaits = 20;

uint64_t ticks(uint64_t ns) {
  return ns / kLatencyTickNs;
}

uint64_t start_tick(const model::Wait* wait) {
  return ticks(wait->start_ns);
}

// The ends are rounded, as in the measures, so that a wait meets the next.
uint64_t length_ticks(const model::Wait* wait) {
  return ticks(wait->end_ns()) - ticks(wait->start_ns);
}

uint64_t kind_from_one(const model::Waker& waker) {
  return static_cast<uint64_t>(waker.kind) + 1;
}

WaitRows waits_by_thread(const model::Profile& profile) {
  WaitRows waits;
  waits.reserve(profile.scheduling.waits.size());
  for (const model::Wait& wait : profile.scheduling.waits) waits.push_back(&wait);
  std::ranges::stable_sort(waits, {}, [&](const model::Wait* wait) {
    return std::pair(profile.threads[wait->thread].tid, wait->start_ns);
  });
  return waits;
}

nlohmann::json waits_json(const model::Scheduling& scheduling, const WaitRows& waits) {
  const auto waker_column = [&](auto field) {
    return column(waits, [&](const model::Wait* wait) {
      const std::optional<model::Waker>& waker = scheduling.causes[wait->cause].waker;
      return waker ? static_cast<uint64_t>(std::invoke(field, *waker)) : 0;
    });
  };
  const auto end_column = [&](auto list) {
    uint64_t end = 0;
    return delta_column(waits, [&](const model::Wait* wait) {
      return end += std::invoke(list, scheduling.causes[wait->cause]).size();
    });
  };
  return {{"thread", column(waits, &model::Wait::thread)},
          {"start", start_column(waits, start_tick, length_ticks)},
          {"length", column(waits, length_ticks)},
          {"state", column(waits, &model::Wait::state)},
          {"cpu", column(waits, &model::Wait::cpu)},
          {"stack", column(waits, &model::Wait::stack)},
          {"count", column(waits, &model::Wait::count)},
          {"hasBorrowedStack", column(waits, &model::Wait::has_borrowed_stack)},
          {"isPartial", column(waits, &model::Wait::is_partial)},
          {"isRough", column(waits, &model::Wait::has_rough_start)},
          {"wakerKind", waker_column(kind_from_one)},
          {"wakerThread", waker_column(&model::Waker::thread)},
          {"wakerStack", waker_column(&model::Waker::stack)},
          {"earlierWakersEnd", end_column(&model::WaitCause::earlier_wakers)},
          {"ranInsteadEnd", end_column(&model::WaitCause::ran_instead)}};
}

nlohmann::json earlier_wakers_json(const model::Scheduling& scheduling, const WaitRows& waits) {
  std::vector<model::Waker> wakers;
  for (const model::Wait* wait : waits) {
    std::ranges::copy(scheduling.causes[wait->cause].earlier_wakers, std::back_inserter(wakers));
  }
  return {{"kind", column(wakers, kind_from_one)},
          {"thread", column(wakers, &model::Waker::thread)}};
}

nlohmann::json ran_instead_json(const model::Scheduling& scheduling, const WaitRows& waits) {
  std::vector<uint64_t> threads;
  std::vector<uint64_t> lengths;
  for (const model::Wait* wait : waits) {
    for (const model::RanInstead& other : scheduling.causes[wait->cause].ran_instead) {
      threads.push_back(other.thread ? uint64_t{*other.thread} + 1 : 0);
      lengths.push_back(ticks(other.duration_ns));
    }
  }
  return {{"thread", column(threads)}, {"length", column(lengths)}};
}

nlohmann::json unusual_json(const model::Profile& profile, const WaitRows& waits) {
  nlohmann::json list = nlohmann::json::array();
  const latency::WaitIndex index(profile);
  for (const latency::RankedWait& ranked : latency::rank_waits(index, kMostUnusualWaits).waits) {
    if (ranked.times == 0) break;
    list.push_back({{"wait", std::ranges::find(waits, ranked.wait) - waits.begin()},
                    {"sentence", latency::cause_sentence(index, ranked)},
                    {"times", ranked.times}});
  }
  return list;
}

void add_spans(nlohmann::json& json, const model::Profile& profile) {
  nlohmann::json& names = json["spanNames"] = nlohmann::json::array();
  std::unordered_map<model::StringId, size_t> ids;
  for (const latency::SpanRow& row : latency::span_rows(profile)) {
    ids.emplace(row.name, names.size());
    names.push_back({{"name", support::printable(profile.strings[row.name])},
                     {"count", row.figures.count},
                     {"medianNs", row.figures.p50_ns},
                     {"p99Ns", row.figures.p99_ns},
                     {"maxNs", row.figures.max_ns}});
  }
  std::vector<model::Span> spans = profile.spans;
  std::ranges::stable_sort(spans, {}, [](const model::Span& span) {
    return std::pair(span.start_ns, ~span.duration_ns);
  });
  json["spans"] = {
      {"thread", column(spans, &model::Span::thread)},
      {"startNs", delta_column(spans, &model::Span::start_ns)},
      {"lengthNs", column(spans, &model::Span::duration_ns)},
      {"name", column(spans, [&](const model::Span& span) { return ids.at(span.name); })},
      {"count", column(spans, &model::Span::count)}};
}

// Not of the waits, which a filter keeps whole, though it cuts their rows in the measures.
void add_extent(nlohmann::json& json, const model::Profile& profile) {
  uint64_t first_ns = UINT64_MAX;
  uint64_t last_ns = 0;
  const auto include = [&](uint64_t start_ns, uint64_t end_ns) {
    first_ns = std::min(first_ns, start_ns);
    last_ns = std::max(last_ns, end_ns > start_ns ? end_ns - 1 : end_ns);
  };
  for (const model::Measure& measure : profile.measures) {
    for (size_t row = 0; row < measure.size(); ++row) {
      include(measure.time_ns[row], model::row_end_ns(measure, row));
    }
  }
  for (const model::Span& span : profile.spans) {
    include(span.start_ns, span.end_ns());
  }
  json["firstTick"] = ticks(std::min(first_ns, last_ns));
  json["lastTick"] = ticks(last_ns);
}

}  // namespace

nlohmann::json latency_json(const model::Profile& profile) {
  const WaitRows waits = waits_by_thread(profile);
  nlohmann::json json = {{"hasWakeups", profile.scheduling.has_wakeups},
                         {"waits", waits_json(profile.scheduling, waits)},
                         {"earlierWakers", earlier_wakers_json(profile.scheduling, waits)},
                         {"ranInstead", ran_instead_json(profile.scheduling, waits)},
                         {"unusual", unusual_json(profile, waits)}};
  json["sampledMeasure"] =
      profile.measures.empty() ? "" : support::printable(profile.measures[0].name);
  add_spans(json, profile);
  add_extent(json, profile);
  return json;
}

nlohmann::json rows_by_thread_json(const model::Profile& profile, const model::Measure& measure) {
  std::vector<size_t> rows(measure.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](size_t row) {
    return std::pair(profile.threads[measure.thread[row]].tid, measure.time_ns[row]);
  });
  const auto in = [](const auto& values) { return [&values](size_t row) { return values[row]; }; };
  const auto tick = [&](size_t row) { return ticks(measure.time_ns[row]); };
  return {{"tick", start_column(rows, tick, in(measure.weight))},
          {"thread", column(rows, in(measure.thread))},
          {"cpu", column(rows, in(measure.cpu))},
          {"stack", column(rows, in(measure.stack))},
          {"weight", column(rows, in(measure.weight))}};
}

}  // namespace flame::host::page
