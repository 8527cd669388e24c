#include "host/profiling/stacks/process_table.h"

#include <string>
#include <unordered_set>

namespace flame::host::stacks {
namespace {

// Freeing a large address space can keep a task running for seconds after its exit.
constexpr uint64_t kKeepAfterExitNs = 5'000'000'000;
constexpr size_t kTasksBetweenSweeps = 4096;

}  // namespace

void ProcessTable::apply(const ForkRecord& fork) {
  tasks_[fork.tid] = Task{fork.pid, tasks_[fork.parent_tid].name};
  if (fork.pid == fork.parent_pid) return;
  spaces_[fork.pid] = spaces_[fork.parent_pid];
}

void ProcessTable::apply(const CommRecord& comm) {
  tasks_[comm.tid] = Task{comm.pid, builder_.string(comm.name)};
  if (comm.exec) spaces_.erase(comm.pid);
}

void ProcessTable::apply(const ExitRecord& exit) {
  Task& task = tasks_[exit.tid];
  task.pid = exit.pid;
  task.exited_ns = exit.time_ns;
  if (tasks_.size() > 2 * tasks_after_sweep_ + kTasksBetweenSweeps) drop_long_exited(exit.time_ns);
}

void ProcessTable::forget_through(uint64_t time_ns) {
  for (auto& [tid, task] : tasks_) task.in_profile.reset();
  drop_long_exited(time_ns);
}

void ProcessTable::drop_long_exited(uint64_t time_ns) {
  const auto is_gone = [&](const Task& task) {
    return task.exited_ns && *task.exited_ns + kKeepAfterExitNs < time_ns;
  };
  std::unordered_set<uint32_t> live_pids;
  for (const auto& [tid, task] : tasks_) {
    if (!is_gone(task)) live_pids.insert(task.pid);
  }
  std::erase_if(tasks_, [&](const auto& entry) {
    const auto& [tid, task] = entry;
    // The first thread names its process, which may outlive it.
    if (!is_gone(task) || live_pids.contains(tid)) return false;
    spaces_.erase(tid);
    return true;
  });
  tasks_after_sweep_ = tasks_.size();
}

void ProcessTable::forget_all() {
  // Not clear(), which keeps the buckets and takes as long each time.
  spaces_ = decltype(spaces_)();
  tasks_ = decltype(tasks_)();
}

model::ThreadId ProcessTable::thread(uint32_t pid, uint32_t tid) {
  Task& task = tasks_[tid];
  if (!task.in_profile) {
    task.pid = pid;
    // As perf names a thread whose name it never saw.
    const auto name_of = [&](uint32_t id) {
      const model::StringId name = tasks_[id].name;
      if (name != model::kEmptyString) return name;
      return builder_.string(id == 0 ? "swapper" : ":" + std::to_string(static_cast<int32_t>(id)));
    };
    task.in_profile = builder_.thread({pid, tid, name_of(tid), name_of(pid)});
  }
  return *task.in_profile;
}

}  // namespace flame::host::stacks
