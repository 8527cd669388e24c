#pragma once

#include <cstdint>
#include <map>

#include "agent/perf/event_choice.h"
#include "proto/recording.pb.h"

// A frame that holds scalable vectors has a size that depends on their length.
namespace flame::agent::perf {

// Adds SVE's VG register to the event's samples, if the kernel allows it. From Linux 6.1 it does
// for the PMU's events, but never for a clock, a switch or a uprobe.
void ask_for_vector_length(EventSource& source, pid_t scope, PerfKernel& kernel);

// Sets Sample.vector_bytes.
class VectorLengths {
 public:
  VectorLengths();

  // Takes VG out of the registers. A sample without it gets the length that its thread last had, or
  // else the board's default.
  void fill_in(wire::Sample& sample);
  // Call when the thread exits or calls exec.
  void forget(uint32_t tid) { unusual_bytes_.erase(tid); }

 private:
  uint32_t default_bytes_;
  std::map<uint32_t, uint32_t> unusual_bytes_;  // By thread.
};

}  // namespace flame::agent::perf
