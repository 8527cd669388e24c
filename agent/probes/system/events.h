#pragma once

// What the system probes share: threads that repeat an event, and the figures made of that.

#include <array>
#include <atomic>

#include "agent/probes/probe.h"

namespace flame::agent::probes {

// A histogram whose quantiles are within 2% of the true ones.
class Latencies {
 public:
  void add(uint64_t ns);
  void merge(const Latencies& other);
  uint64_t quantile_ns(double share) const;
  uint64_t max_ns() const { return max_ns_; }

 private:
  static constexpr int kStepBits = 5;  // 32 buckets to each doubling.
  static constexpr int kRangeBits = 42;

  std::array<uint64_t, (kRangeBits - kStepBits + 1) << kStepBits> counts_{};
  uint64_t max_ns_ = 0;
};

// Only fileio has more than the first, and only it says that there is nothing left to do.
enum EventKind : uint8_t { kEvent, kRead = kEvent, kWrite, kSync, kNoMoreEvents };

struct EventLoad {
  // `late`: the time is up. Only a load that ends itself is called then.
  std::function<EventKind(size_t thread, bool late)> event;
  size_t threads = 1;
  double seconds = 0;
  bool ends_itself = false;
};

// One for each CPU where the probe is pinned. Otherwise --threads, or else `usual`.
size_t choose_threads(ProbeRun& run, size_t usual);
// --time, or else the one that fits the run.
double choose_seconds(ProbeRun& run, double full_s, double quick_s);
// Throws Error, naming `flag`, unless the board has room for that and for the threads.
void require_memory(ProbeRun& run, uint64_t bytes, size_t threads, const char* flag);

void check_count(ProbeRun& run, const char* name, uint64_t value, uint64_t expected);
// "16KiB", "1.5GiB"
std::string size_text(uint64_t bytes);

class EventRun {
 public:
  // Runs the load. Each thread has at least one turn. Throws what an event throws.
  EventRun(ProbeRun& run, const EventLoad& load);

  uint64_t count(EventKind kind) const;
  // The mean over the run, with its slices as repeats. Nothing, if there was no such event.
  void report_rate(const char* metric, const char* unit, double units_per_event,
                   EventKind kind = kEvent, wire::Caveat caveat = wire::CAVEAT_NONE) const;
  // With the fairness of several threads, and the time that was asked for.
  void report_latencies() const;

 private:
  struct Progress {
    uint64_t at_ns = 0;  // Since the start.
    std::array<uint64_t, kNoMoreEvents> counts{};
  };
  struct alignas(128) Thread {
    std::vector<Progress> marks;
    Latencies latencies;

    double count_at(double at_ns, int kind) const;
  };

  void take_turns(const EventLoad& load, size_t index, uint64_t start_ns,
                  const std::atomic<bool>& abandoned);
  double count_at(double at_ns, EventKind kind) const;
  double fairness() const;

  ProbeRun& run_;
  std::vector<Thread> threads_;
  double asked_s_;
  uint64_t window_ns_ = 0;  // What the figures cover.
};

}  // namespace flame::agent::probes
