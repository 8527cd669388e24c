#pragma once

#include <map>
#include <optional>
#include <set>

#include "agent/symbols/perf_map.h"
#include "agent/symbols/perf_map_file.h"
#include "agent/target/processes.h"
#include "proto/recording.pb.h"

namespace flame::agent::output {
class RecordWriter;
}

namespace flame::agent::symbols {

// Follows the perf maps of processes that generate code, and writes to the recording the lines that
// samples need.
class JitNames {
 public:
  explicit JitNames(output::RecordWriter& writer) : writer_(writer) {}

  void on_mapping(const target::CodeMapping& mapping);
  void on_fork(uint32_t parent_pid, uint32_t pid);
  void on_exec(uint32_t pid) { forget(pid); }
  void on_exit(uint32_t pid, uint64_t time_ns);
  bool may_have_names(uint32_t pid) const { return processes_.contains(pid); }
  // Call before the sample is written.
  void announce(const wire::Sample& sample, uint64_t time_ns);
  // Reads the maps once more, since some JITs write theirs only after the code has run.
  void finish();

 private:
  struct Process {
    uint32_t pid = 0;
    std::map<uint64_t, uint64_t> code;  // From end to start; merged.
    std::optional<PerfMapFile> file;
    PerfMap map;
    uint64_t read_ns = 0;
    uint64_t exited_ns = 0;
    std::set<uint64_t> unnamed;  // Sampled while no line covered them.
    bool warned = false;
  };

  void announce_address(Process& process, uint64_t address, uint64_t time_ns);
  void read_map(Process& process, uint64_t time_ns);
  void warn(Process& process, const char* reason);
  void write(uint32_t pid, uint64_t start, uint64_t end, const std::string& name, bool late);
  void forget(uint32_t pid);

  output::RecordWriter& writer_;
  std::map<uint32_t, Process> processes_;
};

}  // namespace flame::agent::symbols
