#pragma once

#include <optional>
#include <vector>

#include "agent/output/notice.h"
#include "agent/target/processes.h"
#include "agent/target/target.h"
#include "proto/recording.pb.h"

namespace flame::agent::record {

// Compares the CPU time that the samples represent with the scheduler's own accounting.
class CpuTimeCheck {
 public:
  struct Subject {
    const target::Target& target;
    pid_t reaper = 0;                 // For a command: the ancestor of all that it starts.
    std::vector<uint32_t> cpus;       // The CPUs given with -C.
    target::PidFilter may_be_target;  // Spares the periodic comparisons the other processes.
    bool is_user_only = false;
    uint64_t period_ns = 0;
  };

  // Sampling starts now.
  explicit CpuTimeCheck(Subject subject);

  void add_sample() { ++samples_; }
  // Call when all samples so far have been added. The kernel's figures for a target vanish when it
  // exits, so the two are compared periodically.
  void compare_if_due();
  // Call the first when sampling stops, and the second after the last samples are added.
  void stop() { last_ = read(); }
  void finish() { compare(last_); }
  // The last comparison that could be made.
  std::optional<wire::CpuTime> result() const { return result_; }
  // A notice if the two differ by more than chance and rounding explain. It quotes `cause`.
  std::optional<output::Notice> complaint(const std::string& cause) const;

 private:
  struct Reading {
    uint64_t used_ns = 0;
    uint64_t doubt_ns = 0;
    size_t online_cpus = 0;
  };

  std::optional<Reading> read(const target::PidFilter& may_be_target = {}) const;
  void compare(const std::optional<Reading>& last);

  Subject subject_;
  std::vector<pid_t> roots_;
  uint64_t start_ns_;
  uint64_t due_ns_;
  std::optional<Reading> first_;
  std::optional<Reading> last_;
  uint64_t samples_ = 0;
  std::optional<wire::CpuTime> result_;
  uint64_t doubt_ns_ = 0;
};

}  // namespace flame::agent::record
