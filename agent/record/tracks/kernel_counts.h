#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "agent/os/cpu_ticks.h"
#include "agent/record/tracks/polled_file.h"
#include "agent/record/tracks/sensor.h"

namespace flame::agent::tracks {

// The tracks that come from /proc, which asks no device: memory, pressure, and each CPU's load.
class KernelCounts {
 public:
  explicit KernelCounts(const std::string& root);

  const std::vector<wire::Track>& tracks() const { return tracks_; }
  // Appends a value for each track. With `of_all`, none sits it out.
  void read(uint64_t time_ns, bool of_all, std::vector<Value>& values);
  // As of the last values.
  uint32_t busiest_of(const google::protobuf::RepeatedField<uint32_t>& cpus) const;

 private:
  // A count of time that only rises.
  class Share {
   public:
    // In percent of the time since the last call. Nothing at first, or if that is too short.
    Value update(uint64_t time_ns, std::optional<uint64_t> count_ns);

   private:
    uint64_t time_ns_ = 0;
    std::optional<uint64_t> count_ns_;
  };

  struct Pressure {
    PolledFile file;
    Share stalled;
  };

  struct Cpu {
    uint32_t number = 0;
    Share idle;
    Share interrupts;
    Value load;
  };

  Value read_meminfo(std::string_view key);
  void read_cpus(uint64_t time_ns, std::vector<Value>& values);

  std::vector<wire::Track> tracks_;
  PolledFile meminfo_;
  PolledFile stat_;
  std::vector<Pressure> pressures_;
  std::vector<Cpu> cpus_;  // By number.
  std::string stat_text_;
  uint32_t skipped_ = 0;
  uint64_t readings_ = 0;
};

}  // namespace flame::agent::tracks
