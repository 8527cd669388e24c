#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/perf/tracer.h"
#include "agent/record/uprobes/kernel_support.h"
#include "agent/record/uprobes/uprobe_anchors.h"
#include "agent/record/uprobes/uprobe_group.h"

namespace flame::agent::uprobes {

struct Place {
  uint32_t binary_id = 0;
  uint64_t file_offset = 0;
  std::optional<perf_event_attr> hit = std::nullopt;  // If it differs from that of the set.
};

// An event that samples each hit, with `sampled`'s clock, registers and stack.
perf_event_attr every_hit(const perf_event_attr& sampled);

// The events of a tracer's uprobes, confined to the target where the kernel allows it.
class UprobeSet {
 public:
  // Throws Error.
  UprobeSet(const perf::TracerContext& context, const Purpose& purpose, const perf_event_attr& hit,
            std::span<const Place> places);

  // One for each place, and then perhaps one that never samples.
  const std::vector<perf_event_attr>& attrs() const { return attrs_; }
  bool is_cpu_wide() const { return !group_; }
  // Why they could not be confined. Empty if they are, or if the target is the whole system.
  const std::string& why_unconfined() const { return why_unconfined_; }
  std::vector<uint64_t> inodes() const;

  void follow(const perf::RingRecord& record);
  // True if a child of the target may have been without them for a while.
  bool came_late_to_a_child() const { return anchors_ && anchors_->came_late(); }

 private:
  // Named by descriptor, which reaches a file that is deleted or in a container.
  struct File {
    base::UniqueFd fd;
    std::string path;
  };

  void confine(const perf::TracerContext& context, const perf_event_attr& hit,
               std::span<const Place> places);

  std::map<uint32_t, File> files_;
  std::optional<UprobeGroup> group_;
  std::optional<UprobeAnchors> anchors_;  // After the group, so that they are closed first.
  std::vector<perf_event_attr> attrs_;
  std::string why_unconfined_;
};

}  // namespace flame::agent::uprobes
