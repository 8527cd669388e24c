#include "agent/probes/system/events.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <system_error>
#include <thread>

#include "agent/os/system.h"
#include "agent/probes/measurements.h"
#include "common/base/error.h"
#include "common/probes/probe_settings.h"
#include "common/probes/repeats.h"

namespace flame::agent::probes {
namespace {

constexpr uint64_t kSlices = 8;
constexpr double kSteadySpread = 0.1;
// Progress is marked each time that the run has grown by this part of its length.
constexpr uint64_t kMarksPerLength = 64;
constexpr uint64_t kLeastMarkGapNs = 200'000;
// Its stacks, histogram and marks.
constexpr uint64_t kBytesPerThread = 64 << 10;

bool is_pinned(ProbeRun& run) {
  return run.result().threads() == 0;
}

// None begins until all exist. `work` does not throw.
void on_free_threads(size_t count, std::atomic<bool>& abandoned,
                     const std::function<void(size_t)>& work) {
  std::shared_mutex gate;
  std::vector<std::thread> threads;
  threads.reserve(count);
  int failure = 0;
  gate.lock();
  try {
    for (size_t thread = 0; thread < count; ++thread) {
      threads.emplace_back([&, thread] {
        gate.lock_shared();
        gate.unlock_shared();
        work(thread);
      });
    }
  } catch (const std::system_error& error) {
    failure = error.code().value();
    abandoned = true;
  }
  gate.unlock();
  for (std::thread& thread : threads) thread.join();
  if (failure == 0) return;
  throw base::errno_error(
      "only " + std::to_string(threads.size()) + " threads started; lower --threads", failure);
}

std::string number_text(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.4g", value);
  return text;
}

}  // namespace

void Latencies::add(uint64_t ns) {
  max_ns_ = std::max(max_ns_, ns);
  ns = std::min(ns, (uint64_t{1} << kRangeBits) - 1);
  const int shift = static_cast<int>(std::bit_width(ns >> (kStepBits + 1)));
  ++counts_[(shift << kStepBits) + (ns >> shift)];
}

void Latencies::merge(const Latencies& other) {
  max_ns_ = std::max(max_ns_, other.max_ns_);
  for (size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    counts_[bucket] += other.counts_[bucket];
  }
}

uint64_t Latencies::quantile_ns(double share) const {
  double wanted = 0;
  for (const uint64_t count : counts_) wanted += count;
  wanted *= share;
  size_t bucket = 0;
  for (uint64_t seen = counts_[0]; seen < wanted;) seen += counts_[++bucket];
  const size_t shift = std::max<size_t>(bucket >> kStepBits, 1) - 1;
  const uint64_t least_ns = uint64_t{bucket - (shift << kStepBits)} << shift;
  return std::min(least_ns + (uint64_t{1} << shift) / 2, max_ns_);
}

size_t choose_threads(ProbeRun& run, size_t usual) {
  if (is_pinned(run)) return run.cpus().size();
  run.result().set_threads(run.settings().threads != 0 ? run.settings().threads : usual);
  return run.result().threads();
}

double choose_seconds(ProbeRun& run, double full_s, double quick_s) {
  if (run.settings().time_ms != 0) return run.settings().time_ms / 1e3;
  return run.quick() ? quick_s : full_s;
}

void require_memory(ProbeRun& run, uint64_t bytes, size_t threads, const char* flag) {
  bytes += threads * kBytesPerThread;
  if (bytes <= run.memory_budget_bytes()) return;
  throw base::Error("it needs " + size_text(bytes) + " of memory and the board can spare " +
                    size_text(run.memory_budget_bytes()) + "; lower " + flag + " or --threads");
}

void check_count(ProbeRun& run, const char* name, uint64_t value, uint64_t expected) {
  run.check(name, std::to_string(value), std::to_string(expected));
}

std::string size_text(uint64_t bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int power = static_cast<int>(std::bit_width(bytes >> 1)) / 10;
  return number_text(static_cast<double>(bytes) / (uint64_t{1} << (10 * power))) + kUnits[power];
}

EventRun::EventRun(ProbeRun& run, const EventLoad& load)
    : run_(run), threads_(load.threads), asked_s_(load.seconds) {
  std::mutex mutex;
  uint64_t start_ns = 0;
  std::exception_ptr failure;
  std::atomic<bool> abandoned = false;
  const std::function<void(size_t)> work = [&](size_t thread) {
    {
      const std::lock_guard held(mutex);
      if (start_ns == 0) start_ns = os::now_ns();
    }
    try {
      take_turns(load, thread, start_ns, abandoned);
    } catch (...) {
      if (!abandoned.exchange(true)) failure = std::current_exception();
    }
  };
  if (is_pinned(run)) {
    run.on_each_cpu(work);
  } else {
    on_free_threads(load.threads, abandoned, work);
  }
  if (failure) std::rethrow_exception(failure);

  // Until the first thread stopped, as the cores are not all busy after that; but a load that ends
  // itself has work to count up to the last.
  window_ns_ = threads_.front().marks.back().at_ns;
  for (const Thread& thread : threads_) {
    const uint64_t end_ns = thread.marks.back().at_ns;
    window_ns_ = load.ends_itself ? std::max(window_ns_, end_ns) : std::min(window_ns_, end_ns);
  }
}

// Three readings of the clock to an event, as sysbench makes: with a small block of memory they
// are much of the work, and fewer would make its logs look slow beside our figures.
void EventRun::take_turns(const EventLoad& load, size_t index, uint64_t start_ns,
                          const std::atomic<bool>& abandoned) {
  Thread& thread = threads_[index];
  const auto length_ns = static_cast<uint64_t>(load.seconds * base::kNsPerSecond);
  Progress progress;
  uint64_t next_mark_ns = 0;
  thread.marks.push_back(progress);
  for (bool late = false; !abandoned && (!late || load.ends_itself);) {
    run_.throw_if_interrupted();
    const uint64_t before_ns = os::now_ns();
    const EventKind kind = load.event(index, late);
    const uint64_t after_ns = os::now_ns();
    if (kind == kNoMoreEvents) break;
    thread.latencies.add(after_ns - before_ns);
    ++progress.counts[kind];
    progress.at_ns = os::now_ns() - start_ns;
    late = progress.at_ns >= length_ns;
    if (progress.at_ns < next_mark_ns) continue;
    thread.marks.push_back(progress);
    next_mark_ns = progress.at_ns + std::max(progress.at_ns / kMarksPerLength, kLeastMarkGapNs);
  }
  thread.marks.push_back(progress);
}

// An event that is under way counts in part.
double EventRun::Thread::count_at(double at_ns, int kind) const {
  for (size_t next = 1; next < marks.size(); ++next) {
    const Progress& from = marks[next - 1];
    const Progress& to = marks[next];
    if (to.at_ns <= at_ns) continue;
    const double share = (at_ns - from.at_ns) / (to.at_ns - from.at_ns);
    return from.counts[kind] + share * (to.counts[kind] - from.counts[kind]);
  }
  return marks.back().counts[kind];
}

double EventRun::count_at(double at_ns, EventKind kind) const {
  double total = 0;
  for (const Thread& thread : threads_) total += thread.count_at(at_ns, kind);
  return total;
}

uint64_t EventRun::count(EventKind kind) const {
  uint64_t total = 0;
  for (const Thread& thread : threads_) total += thread.marks.back().counts[kind];
  return total;
}

void EventRun::report_rate(const char* metric, const char* unit, double units_per_event,
                           EventKind kind, wire::Caveat caveat) const {
  if (count(kind) == 0) return;
  const auto rate = [&](double from_ns, double to_ns) {
    const double events = count_at(to_ns, kind) - count_at(from_ns, kind);
    return units_per_event * events * base::kNsPerSecond / std::max(to_ns - from_ns, 1.0);
  };
  wire::Measurement& measurement =
      add_measurement(run_.result(), metric, unit, rate(0, window_ns_));
  measurement.set_caveat(caveat);
  // Slices within one event, such as a sync that stalls, would only repeat one figure.
  uint64_t slices = std::min(kSlices, count(kind) / threads_.size());
  for (const Thread& thread : threads_) {
    slices = std::min(slices, window_ns_ / std::max<uint64_t>(thread.latencies.max_ns(), 1));
  }
  if (slices < 2) return;
  const double slice_ns = static_cast<double>(window_ns_) / slices;
  for (uint64_t slice = 0; slice < slices; ++slice) {
    measurement.add_repeats(rate(slice * slice_ns, (slice + 1) * slice_ns));
  }
  // With a median of nothing there is no spread to give.
  const bool stalled = flame::probes::quantile(measurement, 0.5) == 0;
  if (stalled) measurement.clear_repeats();
  measurement.set_unsteady(stalled || flame::probes::spread_of(measurement) > kSteadySpread);
}

// Jain's index.
double EventRun::fairness() const {
  double sum = 0;
  double squares = 0;
  for (const Thread& thread : threads_) {
    double work = 0;
    for (int kind = 0; kind < kNoMoreEvents; ++kind) work += thread.count_at(window_ns_, kind);
    sum += work;
    squares += work * work;
  }
  return std::min(1.0, sum * sum / (threads_.size() * squares));
}

void EventRun::report_latencies() const {
  Latencies all;
  for (const Thread& thread : threads_) all.merge(thread.latencies);
  add_measurement(run_.result(), "latency_p50_ms", "ms", all.quantile_ns(0.5) / 1e6);
  add_measurement(run_.result(), "latency_p95_ms", "ms", all.quantile_ns(0.95) / 1e6);
  add_measurement(run_.result(), "latency_p99_ms", "ms", all.quantile_ns(0.99) / 1e6);
  add_measurement(run_.result(), "latency_max_ms", "ms", all.max_ns() / 1e6);
  if (threads_.size() > 1) add_measurement(run_.result(), "fairness", "", fairness());
  set_parameter(run_, "seconds", number_text(asked_s_));
}

}  // namespace flame::agent::probes
