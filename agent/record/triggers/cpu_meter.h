#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "common/base/nanoseconds.h"

namespace flame::agent::triggers {

// The target's use of the CPU, by the scheduler's own count. A window holds so few samples that
// chance would take a steady load over its limit many times a night.
class CpuMeter {
 public:
  // Three such steps make a window, so a spike of one second always fills one.
  static constexpr uint64_t kStepNs = 250 * base::kNsPerMs;
  static constexpr uint64_t kLeastWindowNs = 700 * base::kNsPerMs;
  // What a program does in this time after its exec does not count.
  static constexpr uint64_t kStartUpNs = 500 * base::kNsPerMs;

  // `cpus` are those of -C. `sample_ns` is the CPU time that a sample stands for, or 0.
  CpuMeter(bool is_whole_system, std::vector<uint32_t> cpus, uint64_t sample_ns);

  void add_running(uint32_t pid) { processes_.try_emplace(pid); }
  void add_started(uint32_t pid, uint64_t time_ns) {
    processes_[pid].counts_from_ns = time_ns + kStartUpNs;
  }
  void on_fork(uint32_t pid) { processes_[pid] = {.clock_ns = 0}; }
  void on_sample(uint32_t pid) { ++processes_[pid].samples; }

  // In percent of one core, over the last window. Call it every kStepNs.
  std::optional<double> read();

 private:
  struct Process {
    std::optional<uint64_t> clock_ns;  // At the last reading.
    uint64_t counts_from_ns = 0;
    uint32_t samples = 0;  // Since the last reading.
    uint32_t idle_steps = 0;
  };
  struct Reading {
    uint64_t time_ns = 0;
    int64_t used_ns = 0;
  };

  int64_t read_system();
  int64_t read_processes();

  bool is_whole_system_;
  std::vector<uint32_t> cpus_;
  uint64_t sample_ns_;
  std::map<uint32_t, Process> processes_;
  std::deque<Reading> readings_;
  uint64_t online_cpus_ = 0;
};

}  // namespace flame::agent::triggers
