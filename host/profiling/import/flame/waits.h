#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "host/profiling/import/flame/sample_resolver.h"
#include "host/profiling/import/flame/wait_list.h"
#include "proto/recording.pb.h"

namespace flame::host::flame_file {

// A piece's first records may begin before it does. A wait that is cut counts as partly seen.
wire::OffCpu part_since(const wire::OffCpu& spans, uint64_t start_ns);

// Makes the measures "off-cpu" and "wall", and Profile::scheduling, of what the agent says that
// each thread did.
class Waits {
 public:
  // Takes over the measure of `event`, and adds one after the last.
  Waits(size_t event, const wire::Header& header, stacks::Resolver& resolver,
        SampleResolver& samples, model::ProfileBuilder& builder);

  void add_stack(const wire::WaitStack& wait, const stacks::SampleRecord& sample,
                 const stacks::AddressSpace& space);
  void add_spans(const wire::OffCpu& spans, model::ThreadId thread);
  // After ProfileBuilder::forget_through, which renumbers rows and stacks.
  void forget_through(uint64_t time_ns);
  // For a joined recording, which numbers its stacks afresh and continues no wait.
  void begin_part();
  // Completes "wall" in the builder's profile or a copy of it, and adds the warnings.
  void complete(model::Profile& profile) const;
  // What is held beside the profile's columns.
  uint64_t extra_bytes() const { return path_bytes_ + list_.bytes(); }

 private:
  using Path = std::vector<model::FrameId>;  // Outermost first.
  struct WaitStack {
    uint32_t path = 0;
    bool cut_in_proc = false;
  };

  model::StackId stack_from_proc(const wire::WaitStack& wait, const stacks::SampleRecord& sample,
                                 const stacks::AddressSpace& space);
  model::StackId marked(uint32_t path, model::ThreadState state);
  model::StackId lone_frame(std::string_view name, model::ThreadState state);
  uint32_t path_of(uint64_t stack_id) const;
  model::StackId stack_of(const wire::OffCpu::Span& span);
  model::ThreadId thread_of(const wire::OtherThread& other);
  std::optional<model::Waker> waker_of(const wire::Waker& from);
  model::WaitCause cause_of(const wire::OffCpu::Span& span);
  void add_row(size_t measure, model::ThreadId thread, uint32_t cpu, model::StackId stack,
               uint64_t start_us, uint64_t end_us);

  const wire::Header& header_;
  stacks::Resolver& resolver_;
  SampleResolver& samples_;
  model::ProfileBuilder& builder_;
  size_t off_cpu_;
  size_t wall_;  // Until `complete`, it holds only what is not in off_cpu_.
  stacks::SampleConfig config_;
  WaitList list_;

  std::vector<Path> paths_;
  std::unordered_map<uint64_t, WaitStack> by_id_;
  std::unordered_map<model::StackId, uint32_t> path_of_stack_;
  std::map<std::pair<uint32_t, model::ThreadState>, model::StackId> marked_;
  std::map<std::pair<size_t, model::ThreadId>, size_t> last_row_;

  uint64_t path_bytes_ = 0;
  uint64_t all_ns_ = 0;
  uint64_t unknown_ns_ = 0;
  uint64_t waited_ns_ = 0;
  uint64_t stackless_ns_ = 0;
  uint64_t estimated_ns_ = 0;
  uint64_t cut_in_proc_ns_ = 0;
};

// Joins `waits` and `rest`, in which each thread's running time is shared out, in order,
// among its samples of the profile's first measure. Where the kernel was not sampled, the samples
// get no more than their periods in all, and the remainder stays as it was.
model::Measure wall_time(const model::Profile& profile, const model::Measure& rest,
                         const model::Measure& waits, bool samples_kernel);

}  // namespace flame::host::flame_file
