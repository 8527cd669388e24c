#include "agent/record/spans/open_calls.h"

#include <utility>

namespace flame::agent::spans {

void OpenCalls::on_hit(const wire::SpanUprobe& uprobe, const Hit& hit, const OnEnd& on_end) {
  const uint64_t level = hit.stack_pointer + uprobe.popped_bytes();
  for (; !calls_.empty() && calls_.back().entry.stack_pointer < level; calls_.pop_back()) {
    on_end(calls_.back());
  }
  // Several are at one level if one function ends by jumping to another.
  auto call = calls_.end();
  for (auto it = calls_.end(); it != calls_.begin() && (--it)->entry.stack_pointer == level;) {
    if (it->function == uprobe.function()) call = it;
  }
  const bool is_same_call =
      call != calls_.end() &&
      (uprobe.popped_bytes() != 0 || call->entry.return_address == hit.return_address);
  if (is_same_call && uprobe.kind() == wire::SpanUprobe::KIND_JUMP) {
    call->end_ns = hit.time_ns;
    call->ending = Ending::kJumped;
    return;
  }
  if (is_same_call && uprobe.kind() == wire::SpanUprobe::KIND_RETURN) {
    call->end_ns = hit.time_ns;
    call->ending = Ending::kReturned;
  }
  if (is_same_call && uprobe.is_loop_head() && call->ending == Ending::kUnseen) return;
  if (call != calls_.end()) {
    on_end(*call);
    calls_.erase(call);
  }
  if (uprobe.kind() != wire::SpanUprobe::KIND_ENTRY) return;
  const Call entered{uprobe.function(), hit};
  calls_.size() < kMostDepth ? calls_.push_back(entered) : on_end(entered);
}

void OpenCalls::end_those_that_jumped(const OnEnd& on_end) {
  for (const Call& call : std::exchange(calls_, {})) {
    if (call.ending == Ending::kJumped) on_end(call);
  }
}

}  // namespace flame::agent::spans
