#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "agent/perf/event_choice.h"
#include "agent/perf/ring.h"
#include "agent/record/stacks/cpu_helper.h"
#include "agent/record/stacks/outer_stack.h"
#include "agent/record/stacks/sample_thinner.h"
#include "agent/record/stacks/short_copy_recovery.h"
#include "common/base/nanoseconds.h"

namespace flame::agent::stacks {

// Completes the truncated stack copies in one CPU's ring, as far as it can without guessing.
//
// A sample's outer frames stay in memory only until its thread resumes. So a helper thread waits on
// the same CPU, and the kernel's signal for a sample runs it ahead of the sampled thread. That
// costs two context switches per sample, so the signal is enabled only while copies are truncated.
// Otherwise the ring's reader does the work, too late to use anything but the kernel's own bytes.
// So does a helper that may not have a real-time priority.
class StackCompleter : public perf::RingInspector {
 public:
  // Any thread may call both functions.
  struct Context {
    std::function<const perf::EventSource*(uint64_t id)> source_of;
    std::function<bool(uint32_t pid)> is_target;
    uint64_t reach_bytes = 0;  // How far above the stack pointer to read.
  };

  StackCompleter(const perf::Ring& ring, uint32_t cpu, Context context);

  // Only the ring's reader calls the remaining functions.

  void inspect_new_records() override;
  const perf::StackRepair* repair_at(uint64_t position) override;

  // Whether these events' samples wake the helper, which is started if need be.
  void set_signals(std::span<const int> events, bool is_on);
  static constexpr uint64_t kNoCopyWould = UINT64_MAX;
  // Since the last call.
  struct Counts {
    uint64_t samples = 0;
    uint64_t non_target_samples = 0;
    uint64_t short_stacks = 0;
    uint64_t empty_stacks = 0;  // In the kernel, and so most likely of an exec or an exit.
    // The copy that would have held every short stack, or kNoCopyWould.
    uint64_t needed_bytes = 0;
    uint64_t overlong_copies = 0;  // Filled, though the stack ended sooner or at no known place.
  };
  Counts take_counts();

 private:
  struct Repair {
    uint64_t position;
    perf::StackRepair repair;
  };

  std::unique_lock<std::timed_mutex> lock_for_reader();
  void on_signal();
  const perf::EventSource* source_of(const perf::RingRecord& record);
  bool is_target(uint32_t pid);
  bool signals(const perf::RingRecord& record);
  void inspect_up_to_head(bool is_helper);
  perf::StackRepair inspect_sample(const perf::RingRecord& record, const perf::EventSource& source,
                                   bool is_helper);
  std::vector<AddressRange> find_missing(const perf::SampledStack& stack);
  bool has_not_resumed_here(const perf::RingRecord& record, const perf::SampledStack& stack) const;
  void read_outer_frames(const perf::SampledStack& stack, std::span<const AddressRange> missing,
                         perf::StackRepair& repair);
  void touch_untouched_pages(const perf::SampledStack& stack, AddressRange missing);

  const uint32_t cpu_;
  const Context context_;
  bool is_signalled_ = false;
  std::vector<Repair> repairs_;  // Those that the reader has taken over, by position.
  size_t next_repair_ = 0;

  std::timed_mutex mutex_;  // Guards the next group of members.
  perf::Ring follower_;
  std::optional<ShortCopyRecovery> recovery_;
  FastPaceThinner fast_thinner_;  // Here, so that dropped samples cost no reads.
  OuterStackReader reader_;
  std::vector<Repair> new_repairs_;
  // The last answers of the context, which takes a lock for each.
  uint64_t last_id_ = 0;
  const perf::EventSource* last_source_ = nullptr;
  uint32_t last_target_ = 0;  // Forgotten between one batch of records and the next.
  Counts counts_;
  bool has_use_for_helper_ = false;  // Since the last take_counts.
  std::optional<bool> signals_at_once_;
  uint64_t waiting_since_ns_ = 0;                    // When the helper began to wait.
  uint64_t arrival_ns_ = 0;                          // When the inspecting thread arrived.
  uint64_t shortest_delay_ns_ = base::kNsPerSecond;  // From a sample to the helper's arrival.
  // The helper's own context switches.
  long switches_before_waiting_ = 0;
  long switches_on_arrival_ = 0;
  bool came_straight_ = false;  // It left the CPU only to wait for the signal.
  uint64_t paid_until_ns_ = 0;  // When the pause that earlier reads call for ends.
  uint64_t next_touch_ns_ = 0;

  std::optional<CpuHelper> helper_;  // Declared last, so that it is destroyed first.
};

}  // namespace flame::agent::stacks
