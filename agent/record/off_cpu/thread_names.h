#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "agent/perf/ring.h"
#include "agent/record/off_cpu/cpu_history.h"
#include "proto/off_cpu.pb.h"

namespace flame::agent::off_cpu {

// Names the threads outside the target that have a part in its waits. It follows their records,
// because a short-lived one has left /proc by the time that it is asked about.
class ThreadNames {
 public:
  explicit ThreadNames(std::function<bool(uint32_t pid)> is_target)
      : is_target_(std::move(is_target)) {}

  bool is_target(uint32_t pid) const { return is_target_(pid); }
  void on_outside_record(const perf::RingRecord& record);
  void describe(Task task, wire::OtherThread& out);

 private:
  std::string name_of(uint32_t tid);
  void remember(uint32_t tid, std::string name);

  std::function<bool(uint32_t)> is_target_;
  std::unordered_map<uint32_t, std::string> names_;
};

}  // namespace flame::agent::off_cpu
