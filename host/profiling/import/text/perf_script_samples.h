#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/import/text/perf_script_lines.h"
#include "host/profiling/model/profile_builder.h"

namespace flame::host::text {

// The comment in which an export says what its periods count.
inline constexpr std::string_view kUnitComment = "weight unit";

// Makes a profile of what the lines of perf script say: a measure for each event.
class PerfScriptSamples {
 public:
  explicit PerfScriptSamples(model::ProfileBuilder& builder) : builder_(builder) {}

  // "# hostname : board-7"
  void read_comment(std::string_view line);
  // "PERF_RECORD_LOST lost 12"
  void read_record(std::string_view record);
  // `frames` start at the leaf. False if the weights add up to more than 64 bits hold.
  bool add(const SampleLine& sample, std::span<const model::FrameId> frames);
  void complete();

  uint64_t count() const { return count_; }

 private:
  struct Event {
    std::string name;
    bool has_period = false;
    uint64_t total = 0;
  };

  size_t event_of(const SampleLine& sample);
  support::Unit unit_of(const SampleLine& sample) const;
  model::StackId stack_of(std::span<const model::FrameId> frames);
  model::FrameId placed_in(model::FrameId inlined, model::StackId caller);
  void name_processes();

  model::ProfileBuilder& builder_;
  std::vector<Event> events_;
  std::string stated_unit_;
  uint64_t first_ns_ = UINT64_MAX;
  uint64_t last_ns_ = 0;
  uint64_t count_ = 0;
};

}  // namespace flame::host::text
