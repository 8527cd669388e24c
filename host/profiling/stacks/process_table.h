#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "host/profiling/model/profile_builder.h"
#include "host/profiling/stacks/address_space.h"
#include "host/profiling/stacks/records.h"

namespace flame::host::stacks {

// The board's processes and threads as of the record being read. An entry outlives its exit,
// since a task is still sampled on its way out; some seconds later, or at the next fork with that
// id, it goes.
class ProcessTable {
 public:
  explicit ProcessTable(model::ProfileBuilder& builder) : builder_(builder) {}

  void apply(const ForkRecord& fork);
  void apply(const CommRecord& comm);
  void apply(const ExitRecord& exit);

  // Drops what had long exited by then. Call once the builder has renumbered its threads.
  void forget_through(uint64_t time_ns);

  // For when changes to processes were missed, so that any name or mapping may be wrong.
  void forget_all();

  AddressSpace& address_space(uint32_t pid) { return spaces_[pid]; }
  bool has_thread(uint32_t pid, uint32_t tid) const {
    const auto task = tasks_.find(tid);
    return task != tasks_.end() && task->second.pid == pid;
  }
  model::ThreadId thread(uint32_t pid, uint32_t tid);

 private:
  struct Task {
    uint32_t pid = 0;
    model::StringId name = model::kEmptyString;
    std::optional<uint64_t> exited_ns;
    std::optional<model::ThreadId> in_profile;
  };

  void drop_long_exited(uint64_t time_ns);

  model::ProfileBuilder& builder_;
  std::unordered_map<uint32_t, AddressSpace> spaces_;
  std::unordered_map<uint32_t, Task> tasks_;
  size_t tasks_after_sweep_ = 0;
};

}  // namespace flame::host::stacks
