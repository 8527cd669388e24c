#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "agent/record/tracks/polled_file.h"
#include "agent/record/tracks/sensor.h"

namespace flame::agent::tracks {

// Sums the resident memory of the target's processes, at a bounded cost. Of many, it reads the
// largest each time and the others in turn.
class TargetMemory {
 public:
  explicit TargetMemory(std::string root) : root_(std::move(root)) {}

  // After the first reading, a process counts from its second. Until its exec a child repeats all
  // of its parent's memory, and most children are brief.
  void add(uint32_t pid);
  // Its main thread has exited, though others may go on.
  void on_exit(uint32_t pid);

  // Nothing if there is no process, or while more have come than could be read.
  Value read_kib();

 private:
  struct Process {
    PolledFile statm;
    bool is_young = false;
    Value pages;
  };

  std::string proc_directory(uint32_t pid) const { return root_ + "/proc/" + std::to_string(pid); }
  void read(uint32_t pid, bool stays_open);

  std::string root_;
  std::map<uint32_t, Process> processes_;
  uint32_t last_in_turn_ = 0;
  bool has_read_ = false;
};

}  // namespace flame::agent::tracks
