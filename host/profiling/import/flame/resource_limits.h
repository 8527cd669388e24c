#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>

#include "host/profiling/model/profile.h"
#include "proto/recording.pb.h"

namespace flame::host::flame_file {

// Limits on the cost of reading a recording. A few compressed bytes can demand any amount of memory
// or time, and a valid day-long recording needs much of both, so each limit grows with the bytes
// read. Every method throws Error, naming the limit, once one is exceeded.
class ResourceLimits {
 public:
  explicit ResourceLimits(std::string source) : source_(std::move(source)) {}

  void add_packet(uint64_t bytes, uint64_t unpacked_bytes);
  // Before the record takes effect. Also refuses what no agent would put in one.
  void add_record(const wire::Record& record);
  void add_sample(const wire::Sample& sample);
  void check_time(uint64_t elapsed_ns) const;
  void add_stack(size_t frames) { steps_ += frames; }
  // After each record. `other_bytes` are held for the profile, but not in it.
  void check_size(const model::Profile& profile, uint64_t other_bytes);

 private:
  void check(uint64_t value, uint64_t limit, const char* what) const {
    if (value > limit) refuse(limit, what);
  }
  [[noreturn]] void refuse(uint64_t limit, const char* what) const;
  void check_fields(const wire::Record& record);
  void add_spans(const wire::OffCpu& spans);

  std::string source_;
  uint64_t bytes_ = 0;
  uint64_t unpacked_bytes_ = 0;
  uint64_t steps_ = 0;
  uint64_t kept_bytes_ = 0;  // Beside the profile's columns.
  uint64_t span_us_ = 0;
  uint64_t kernel_symbols_ = 0;
  std::unordered_set<std::string> mapping_names_;
  size_t strings_counted_ = 0;
};

}  // namespace flame::host::flame_file
