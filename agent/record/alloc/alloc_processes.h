#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "agent/perf/ring.h"
#include "agent/record/alloc/alloc_calls.h"
#include "agent/target/processes.h"

namespace flame::agent::alloc {

// The processes whose allocations are recorded. CPU-wide uprobes fire in every process, but the
// rings report forks and mappings only for the target.
class AllocProcesses {
 public:
  struct Thread {
    AllocNesting nesting;
    OpenRequests requests;
    // At its latest uprobe.
    uint64_t program_counter = 0;
    uint64_t stack_pointer = 0;
  };
  struct Process {
    std::string name;
    std::map<uint32_t, Thread> threads;
    std::set<uint64_t> breakpoints;  // The uprobes that it has hit.
    // The XOL area, where the kernel runs the instructions that its breakpoints displaced.
    uint64_t slots_start = 0;
    uint64_t slots_length = 0;
    bool has_code = false;
    bool maps_uprobe_file = false;
  };

  void add_uprobe_file(uint64_t inode) { uprobe_inodes_.insert(inode); }
  void add(const target::ProcessSnapshot& snapshot);
  void follow(const perf::RingRecord& record);
  void forget_requests();

  // Null unless the process belongs to the target.
  Process* find(uint32_t pid);
  // The names of the processes, running or not, that mapped no file with a uprobe.
  std::set<std::string> untraced() const;

 private:
  void add_mapping(const target::CodeMapping& mapping);
  void add_thread(const perf::RingRecord& record);
  void remove_thread(const perf::RingRecord& record);

  std::set<uint32_t> uprobe_inodes_;  // The low halves, which overlayfs leaves alone.
  std::map<uint32_t, Process> processes_;
  std::set<std::string> exited_untraced_;
};

// The first few, for a message.
std::string some_names(const std::set<std::string>& names);

}  // namespace flame::agent::alloc
