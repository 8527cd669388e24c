#include "agent/record/off_cpu/recurring_stacks.h"

#include <utility>

namespace flame::agent::off_cpu {

size_t RecurringStacks::bytes_of(const Stack& stack) {
  return stack.sample.size() + 2 * sizeof stack;
}

void RecurringStacks::add(const wire::Sample& sample, uint64_t cuts) {
  const wire::WaitStack& wait = sample.wait_stack();
  Queue& queue = queues_[wait.from_proc()];
  queue.stacks.push_back(
      {wait.id(), sample.tid(), cuts, wait.from_proc(), sample.SerializeAsString()});
  queue.bytes += bytes_of(queue.stacks.back());
  by_id_[wait.id()] = std::prev(queue.stacks.end());
  trim(queue);
}

void RecurringStacks::write_those_needed(const wire::OffCpu& spans, uint64_t cuts,
                                         const std::function<void(wire::Sample&)>& write) {
  for (const wire::OffCpu::Span& span : spans.spans()) {
    use(span.stack_id(), span.unfinished() || span.estimated(), cuts, write);
    use(span.waker().stack_id(), /*lasts=*/false, cuts, write);
  }
  trim(queues_[1]);
}

void RecurringStacks::use(uint64_t id, bool lasts, uint64_t cuts,
                          const std::function<void(wire::Sample&)>& write) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return;
  Stack& stack = *found->second;
  if (lasts) {
    Queue& from = queues_[std::exchange(stack.lasts, true)];
    from.bytes -= bytes_of(stack);
    queues_[1].bytes += bytes_of(stack);
    queues_[1].stacks.splice(queues_[1].stacks.end(), from.stacks, found->second);
  }
  if (std::exchange(stack.cuts, cuts) == cuts) return;
  if (wire::Sample sample; sample.ParseFromString(stack.sample)) write(sample);
}

void RecurringStacks::sweep(uint64_t cuts, const std::function<bool(uint32_t)>& is_followed) {
  if (std::exchange(swept_cuts_, cuts) == cuts) return;
  for (Queue& queue : queues_) {
    for (auto next = queue.stacks.begin(); next != queue.stacks.end();) {
      const auto stack = next++;
      // A waker's last stack may be needed for a moment after it has ended.
      if (stack->cuts + 2 < cuts && !is_followed(stack->tid)) forget(stack);
    }
  }
}

void RecurringStacks::forget(Place stack) {
  Queue& queue = queues_[stack->lasts];
  queue.bytes -= bytes_of(*stack);
  by_id_.erase(stack->id);
  queue.stacks.erase(stack);
}

void RecurringStacks::trim(Queue& queue) {
  while (queue.bytes > kBytesOfEachKind) forget(queue.stacks.begin());
}

}  // namespace flame::agent::off_cpu
