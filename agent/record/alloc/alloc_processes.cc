#include "agent/record/alloc/alloc_processes.h"

#include <unistd.h>

#include "agent/perf/perf_records.h"

namespace flame::agent::alloc {
namespace {

constexpr size_t kMaxExitedNames = 64;
constexpr size_t kProcessesNamed = 5;

bool is_untraced(const AllocProcesses::Process& process) {
  return process.has_code && !process.maps_uprobe_file && process.breakpoints.empty();
}

}  // namespace

void AllocProcesses::add(const target::ProcessSnapshot& snapshot) {
  // Recording one of the agent's own allocations could cause the next.
  if (snapshot.pid == ::getpid()) return;
  Process& process = processes_[snapshot.pid];
  for (const auto& [tid, name] : snapshot.thread_names) {
    process.threads[tid];
    if (tid == snapshot.pid) process.name = name;
  }
  for (const target::CodeMapping& mapping : snapshot.mappings) add_mapping(mapping);
}

void AllocProcesses::follow(const perf::RingRecord& record) {
  if (record.type == PERF_RECORD_MMAP2) add_mapping(perf::parse_mmap2(record));
  if (record.type == PERF_RECORD_FORK) add_thread(record);
  if (record.type == PERF_RECORD_EXIT) remove_thread(record);
  if (record.type != PERF_RECORD_COMM) return;
  const wire::ThreadName comm = perf::parse_comm(record);
  if (comm.exec()) processes_[comm.pid()] = {.name = comm.name(), .threads = {{comm.tid(), {}}}};
}

void AllocProcesses::forget_requests() {
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, thread] : process.threads) thread.requests = {};
  }
}

void AllocProcesses::add_mapping(const target::CodeMapping& mapping) {
  Process* process = find(mapping.pid);
  if (process == nullptr) return;
  process->has_code = true;
  process->maps_uprobe_file |= uprobe_inodes_.contains(mapping.inode);
  if (mapping.path != "[uprobes]") return;
  process->slots_start = mapping.start;
  process->slots_length = mapping.length;
}

void AllocProcesses::add_thread(const perf::RingRecord& record) {
  const wire::Fork fork = perf::parse_fork(record);
  if (static_cast<pid_t>(fork.pid()) == ::getpid()) return;
  Process& process = processes_[fork.pid()];
  const Process* parent = find(fork.parent_pid());
  if (parent != nullptr && parent != &process) {
    process = *parent;
    process.threads.clear();
  }
  process.threads[fork.tid()] = {};
}

void AllocProcesses::remove_thread(const perf::RingRecord& record) {
  const wire::Fork exit = perf::parse_fork(record);
  Process* process = find(exit.pid());
  if (process == nullptr) return;
  process->threads.erase(exit.tid());
  if (!process->threads.empty()) return;
  if (is_untraced(*process) && exited_untraced_.size() < kMaxExitedNames) {
    exited_untraced_.insert(process->name);
  }
  processes_.erase(exit.pid());
}

AllocProcesses::Process* AllocProcesses::find(uint32_t pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

std::set<std::string> AllocProcesses::untraced() const {
  std::set<std::string> names = exited_untraced_;
  for (const auto& [pid, process] : processes_) {
    if (is_untraced(process)) names.insert(process.name);
  }
  return names;
}

std::string some_names(const std::set<std::string>& names) {
  std::string list;
  size_t count = 0;
  for (const std::string& name : names) {
    if (count++ == kProcessesNamed) return list + " and others";
    list.append(count == 1 ? "" : ", ").append(name);
  }
  return list;
}

}  // namespace flame::agent::alloc
