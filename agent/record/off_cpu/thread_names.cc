#include "agent/record/off_cpu/thread_names.h"

#include "agent/perf/perf_records.h"
#include "agent/target/processes.h"

namespace flame::agent::off_cpu {
namespace {

// They are then all forgotten, and /proc still has those that live.
constexpr size_t kMostNames = 4096;

}  // namespace

void ThreadNames::remember(uint32_t tid, std::string name) {
  if (names_.size() >= kMostNames) names_.clear();
  names_[tid] = std::move(name);
}

std::string ThreadNames::name_of(uint32_t tid) {
  if (const auto known = names_.find(tid); known != names_.end()) return known->second;
  std::string name = target::thread_name(static_cast<pid_t>(tid));
  remember(tid, name);
  return name;
}

void ThreadNames::on_outside_record(const perf::RingRecord& record) {
  if (record.type == PERF_RECORD_COMM) {
    const wire::ThreadName comm = perf::parse_comm(record);
    remember(comm.tid(), comm.name());
  } else if (record.type == PERF_RECORD_FORK) {
    const wire::Fork fork = perf::parse_fork(record);
    remember(fork.tid(), name_of(fork.parent_tid()));
  }
}

void ThreadNames::describe(Task task, wire::OtherThread& out) {
  out.set_pid(task.pid);
  out.set_tid(task.tid);
  if (task.tid == 0 || is_target(task.pid)) return;
  const std::string name = name_of(task.tid);
  out.set_name(name.empty() ? "[unnamed]" : name);
}

}  // namespace flame::agent::off_cpu
