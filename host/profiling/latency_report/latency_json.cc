#include <ostream>

#include "host/profiling/latency/explanation.h"
#include "host/profiling/latency/tables.h"
#include "host/profiling/latency_report/writers.h"
#include "host/support/json.h"
#include "host/support/private_text.h"

namespace flame::host::latency_report {
namespace {

using support::Json;

constexpr size_t kUsualLongest = 1000;

double microseconds(uint64_t ns) {
  return static_cast<double>(ns) / base::kNsPerUs;
}

Json stack_json(const model::Profile& profile, const std::vector<const model::Frame*>& frames) {
  Json names = Json::array();
  for (const model::Frame* frame : frames) names.push_back(profile.strings[frame->function]);
  return names;
}

Json thread_json(const model::Profile& profile, model::ThreadId id) {
  const model::Thread& thread = profile.threads[id];
  return {{"thread", profile.strings[thread.name]}, {"pid", thread.pid}, {"tid", thread.tid}};
}

Json figures_json(const latency::Figures& figures) {
  return {{"count", figures.count},
          {"total_us", microseconds(figures.total_ns)},
          {"p50_us", microseconds(figures.p50_ns)},
          {"p99_us", microseconds(figures.p99_ns)},
          {"max_us", microseconds(figures.max_ns)}};
}

Json row_json(const latency::WaitIndex& index, const latency::WaitRow& row) {
  Json entry = thread_json(index.profile(), row.longest->thread);
  entry["state"] = model::info_of(row.longest->state).name;
  entry["stack"] = stack_json(index.profile(), index.places().own_frames(row.longest->stack));
  entry.update(figures_json(row.figures));
  entry["partial"] = row.partial;
  entry["borrowed_stacks"] = row.borrowed;
  return entry;
}

Json waker_json(const latency::WaitIndex& index, const std::optional<model::Waker>& waker) {
  if (!waker) return nullptr;
  constexpr const char* kKinds[] = {"thread", "interrupt", "timer"};
  const std::string kind = kKinds[static_cast<size_t>(waker->kind)];
  Json entry = waker->kind == model::Waker::Kind::kThread
                   ? thread_json(index.profile(), waker->thread)
                   : Json{{"thread", "[" + kind + "]"}, {"pid", nullptr}, {"tid", nullptr}};
  entry["kind"] = kind;
  entry["stack"] = stack_json(index.profile(), index.places().frames(waker->stack));
  return entry;
}

Json wait_json(const latency::WaitIndex& index, const model::Wait& wait) {
  const model::Profile& profile = index.profile();
  Json entry = thread_json(profile, wait.thread);
  entry["state"] = model::info_of(wait.state).name;
  entry["stack"] = stack_json(profile, index.places().frames(wait.stack));
  entry["stack_is_borrowed"] = wait.has_borrowed_stack;
  entry["start_s"] = base::to_seconds(wait.start_ns);
  entry["duration_us"] = microseconds(wait.duration_ns);
  entry["is_partial"] = wait.is_partial;
  entry["cpu"] = wait.cpu;
  entry["woken_by"] = waker_json(index, index.cause_of(wait).waker);
  entry["earlier_wakers"] = Json::array();
  for (const model::Waker& earlier : index.cause_of(wait).earlier_wakers) {
    entry["earlier_wakers"].emplace_back(waker_json(index, earlier))["lead_us"] =
        microseconds(earlier.lead_ns);
  }
  Json others = Json::array();
  for (const model::RanInstead& other : index.cause_of(wait).ran_instead) {
    others.push_back(other.thread ? thread_json(profile, *other.thread)
                                  : Json{{"thread", "[idle]"}, {"pid", nullptr}, {"tid", nullptr}});
    others.back()["us"] = microseconds(other.duration_ns);
  }
  entry["ran_instead"] = std::move(others);
  return entry;
}

Json ranked_json(const latency::WaitIndex& index, const latency::RankedWait& ranked) {
  Json entry = wait_json(index, *ranked.wait);
  entry["cause"] = cause_sentence(index, ranked);
  entry["is_unusual"] = ranked.delay.has_value();
  const uint64_t usual_ns = ranked.delay ? ranked.delay->usual_ns : 0;
  entry["usual_us"] = usual_ns > 0 ? Json(microseconds(usual_ns)) : Json();
  entry["times"] = ranked.times > 0 ? Json(ranked.times) : Json();
  Json chain = Json::array();
  for (const latency::ChainLink& link : chain_behind(index, ranked)) {
    chain.push_back(wait_json(index, *link.wait));
    chain.back()["overlap_us"] = microseconds(link.overlap_ns);
  }
  entry["chain"] = std::move(chain);
  return entry;
}

}  // namespace

void write_latency_json(std::ostream& out, const model::Profile& profile, size_t max_rows) {
  const latency::WaitIndex index(profile);
  Json all = {{"version", 1},
              {"has_wakeups", profile.scheduling.has_wakeups},
              {"lacks_short_waits", profile.scheduling.lacks_short_waits}};
  for (const char* key : {"warnings", "waits", "longest", "spans", "run_queue"})
    all[key] = Json::array();
  for (const model::Warning& warning : profile.warnings) {
    all["warnings"].push_back(
        {{"code", warning.code}, {"text", support::shareable_warning(warning.code, warning.text)}});
  }
  for (const latency::WaitRow& row : wait_rows(index, latency::Preemptions::kByPlace))
    all["waits"].push_back(row_json(index, row));
  const latency::Ranking ranking = rank_waits(index, max_rows > 0 ? max_rows : kUsualLongest);
  for (const latency::RankedWait& ranked : ranking.waits)
    all["longest"].push_back(ranked_json(index, ranked));
  for (const latency::SpanRow& row : latency::span_rows(profile)) {
    all["spans"].push_back({{"name", profile.strings[row.name]}});
    all["spans"].back().update(figures_json(row.figures));
  }
  for (const model::RunQueueTime& total : profile.scheduling.run_queue_times) {
    all["run_queue"].push_back(thread_json(profile, total.thread));
    all["run_queue"].back()["total_us"] = microseconds(total.duration_ns);
  }
  out << support::json_text(all) << '\n';
}

}  // namespace flame::host::latency_report
