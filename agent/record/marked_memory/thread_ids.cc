#include "agent/record/marked_memory/thread_ids.h"

#include "agent/os/system.h"
#include "agent/target/processes.h"

namespace flame::agent::marked_memory {
namespace {

// The last of "NSpid: 412 7".
uint32_t innermost_id(pid_t pid, uint32_t tid) {
  uint32_t id = 0;
  const std::string path = target::proc_path(pid, "task/" + std::to_string(tid) + "/status");
  os::for_each_line(path, [&](std::string_view line) {
    if (!line.starts_with("NSpid:")) return;
    id = base::parse_number<uint32_t>(line.substr(line.find_last_of(" \t") + 1)).value_or(0);
  });
  return id;
}

}  // namespace

ThreadIds::ThreadIds(pid_t pid, uint32_t inner_pid) : pid_(pid), inner_pid_(inner_pid) {
  for (const pid_t tid : target::list_threads(pid)) on_fork(tid, 0);
}

void ThreadIds::on_fork(uint32_t tid, uint64_t time_ns) {
  if (tid == static_cast<uint32_t>(pid_)) return;
  Thread& thread = threads_[tid];
  thread.born_ns = time_ns;
  if (thread.inner_tid == 0) thread.inner_tid = innermost_id(pid_, tid);
  if (thread.inner_tid != 0) by_inner_tid_[thread.inner_tid] = tid;
}

void ThreadIds::on_exit(uint32_t tid, uint64_t time_ns) {
  if (tid != static_cast<uint32_t>(pid_)) threads_[tid].exited_ns = time_ns;
}

std::optional<uint32_t> ThreadIds::find(uint32_t inner_tid, uint64_t time_ns) {
  if (inner_tid == inner_pid_) return pid_;
  if (const auto known = by_inner_tid_.find(inner_tid); known != by_inner_tid_.end()) {
    return known->second;
  }
  std::optional<uint32_t> only;
  for (const auto& [tid, thread] : threads_) {
    if (thread.inner_tid != 0 || time_ns < thread.born_ns || time_ns > thread.exited_ns) continue;
    if (only) return std::nullopt;
    only = tid;
  }
  if (!only || inner_tid == 0) return std::nullopt;
  threads_[*only].inner_tid = inner_tid;
  by_inner_tid_[inner_tid] = *only;
  return only;
}

void ThreadIds::forget_exits_before(uint64_t time_ns) {
  std::erase_if(threads_, [&](const auto& entry) { return entry.second.exited_ns < time_ns; });
  std::erase_if(by_inner_tid_, [&](const auto& entry) { return !threads_.contains(entry.second); });
}

}  // namespace flame::agent::marked_memory
