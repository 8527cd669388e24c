#include "host/recording/process_table.h"

#include <string>

namespace flame {

void ProcessTable::apply(const wire::Fork& fork) {
  tasks_[fork.tid()] = Task{tasks_[fork.parent_tid()].name};
  if (fork.pid() != fork.parent_pid()) spaces_[fork.pid()] = spaces_[fork.parent_pid()];
}

void ProcessTable::apply(const wire::ThreadName& name) {
  tasks_[name.tid()] = Task{builder_.string(name.name())};
  if (name.exec()) spaces_.erase(name.pid());
}

ThreadId ProcessTable::thread(uint32_t pid, uint32_t tid) {
  Task& task = tasks_[tid];
  if (!task.in_profile) {
    // As perf names a thread whose name it never saw.
    const auto name_of = [&](uint32_t id) {
      const StringId name = tasks_[id].name;
      if (name != kEmptyString) return name;
      return builder_.string(id == 0 ? "swapper" : ":" + std::to_string(static_cast<int32_t>(id)));
    };
    task.in_profile = builder_.thread({pid, tid, name_of(tid), name_of(pid)});
  }
  return *task.in_profile;
}

}  // namespace flame
