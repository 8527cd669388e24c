#include "host/profiling/model/profile.h"

#include <algorithm>

#include "common/base/error.h"
#include "host/profiling/model/heap_history.h"

namespace flame::host::model {
namespace {

void check_below(uint64_t id, size_t count, const char* what) {
  if (id >= count) {
    throw base::Error(std::string("invalid profile: ") + what + " " + std::to_string(id) +
                      " is not below " + std::to_string(count));
  }
}

void check_measure(const Profile& profile, const Measure& measure) {
  for (const size_t length :
       {measure.time_ns.size(), measure.thread.size(), measure.cpu.size(), measure.weight.size(),
        measure.objects.empty() ? measure.size() : measure.objects.size()}) {
    if (length != measure.size()) {
      throw base::Error("invalid profile: a column of " + measure.name + " has " +
                        std::to_string(length) + " rows, not " + std::to_string(measure.size()));
    }
  }
  for (const StackId stack : measure.stack) check_below(stack, profile.stacks.size(), "stack");
  for (const ThreadId id : measure.thread) check_below(id, profile.threads.size(), "thread");
  uint64_t total = 0;
  for (const uint64_t weight : measure.weight) {
    if (__builtin_add_overflow(total, weight, &total)) {
      throw base::Error("the weights of " + measure.name +
                        " add up to more than 64 bits hold, so the input is damaged");
    }
  }
}

void check_scheduling(const Profile& profile) {
  const Scheduling& scheduling = profile.scheduling;
  const auto check_thread = [&](ThreadId id) { check_below(id, profile.threads.size(), "thread"); };
  for (const std::vector<Wait>* waits : {&scheduling.waits, &scheduling.filtered_out}) {
    for (const Wait& wait : *waits) {
      check_thread(wait.thread);
      check_below(wait.stack, profile.stacks.size(), "stack");
      check_below(wait.cause, scheduling.causes.size(), "cause");
      if (wait.count == 0 || wait.end_ns() < wait.start_ns) {
        throw base::Error("invalid profile: a wait has no count, or ends before it starts");
      }
    }
  }
  const auto check_waker = [&](const Waker& waker) {
    check_below(waker.stack, profile.stacks.size(), "stack");
    if (waker.kind == Waker::Kind::kThread) check_thread(waker.thread);
  };
  for (const WaitCause& cause : scheduling.causes) {
    if (cause.waker) check_waker(*cause.waker);
    std::ranges::for_each(cause.earlier_wakers, check_waker);
    for (const RanInstead& other : cause.ran_instead) {
      if (other.thread) check_thread(*other.thread);
    }
  }
  for (const RunQueueTime& total : scheduling.run_queue_times) check_thread(total.thread);
}

void check_heap(const Profile& profile) {
  for (const HeapProcess& process : profile.heap->processes) {
    check_below(process.thread, profile.threads.size(), "thread");
  }
  for (const HeapChange& change : profile.heap->changes) {
    check_below(change.process, profile.heap->processes.size(), "process");
    check_below(change.thread, profile.threads.size(), "thread");
    check_below(change.stack, profile.stacks.size(), "stack");
  }
}

}  // namespace

void check_valid(const Profile& profile) {
  for (const Frame& frame : profile.frames) {
    check_below(frame.function, profile.strings.size(), "function name");
    check_below(frame.file, profile.strings.size(), "file name");
    check_below(frame.definition, profile.definitions.size(), "definition");
    if (frame.module != kNoModule) check_below(frame.module, profile.modules.size(), "module");
  }
  for (StackId id = 1; id < profile.stacks.size(); ++id) {
    check_below(profile.stacks[id].parent, id, "parent stack");
    check_below(profile.stacks[id].frame, profile.frames.size(), "frame");
  }
  for (const Thread& thread : profile.threads) {
    check_below(thread.name, profile.strings.size(), "thread name");
    check_below(thread.process_name, profile.strings.size(), "process name");
  }
  for (const Measure& measure : profile.measures) check_measure(profile, measure);
  check_scheduling(profile);
  if (profile.heap) check_heap(profile);
  for (const Span& span : profile.spans) {
    check_below(span.thread, profile.threads.size(), "thread");
    check_below(span.name, profile.strings.size(), "span name");
  }
}

double complete_share(const Profile& profile, const Measure& measure) {
  std::vector<bool> complete(profile.stacks.size());
  for (StackId id = 1; id < profile.stacks.size(); ++id) {
    const StackNode& node = profile.stacks[id];
    complete[id] = profile.frames[node.frame].kind != FunctionKind::kTruncated &&
                   (node.parent == kEmptyStack || complete[node.parent]);
  }
  uint64_t weight = 0;
  for (size_t row = 0; row < measure.size(); ++row) {
    if (complete[measure.stack[row]]) weight += measure.weight[row];
  }
  return weight == 0 ? 0 : static_cast<double>(weight) / static_cast<double>(total_weight(measure));
}

}  // namespace flame::host::model
