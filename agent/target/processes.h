#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/unique_fd.h"

namespace flame::agent::target {

// Executable memory, as /proc or a ring record describes it.
struct CodeMapping {
  pid_t pid = 0;
  pid_t tid = 0;  // A thread that was alive then; the main thread may have exited.
  uint64_t start = 0;
  uint64_t length = 0;
  uint64_t file_offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t time_ns = 0;  // When the snapshot was taken.
  std::string path;

  // Whether a process may have filled it itself. The kernel marks a memfd, huge pages and shared
  // anonymous memory as deleted files.
  bool is_plain_memory() const;
};

struct ProcessSnapshot {
  pid_t pid = 0;
  std::vector<std::pair<pid_t, std::string>> thread_names;
  std::vector<CodeMapping> mappings;
};

// The stat file of a process or a thread, numbered as in proc(5).
struct ProcStat {
  static constexpr size_t kParent = 4, kUserTicks = 14, kSystemTicks = 15, kChildUserTicks = 16,
                          kChildSystemTicks = 17, kThreads = 20, kStartTime = 22, kStartCode = 26,
                          kStartStack = 28, kCpu = 39;

  explicit ProcStat(const std::string& path);
  uint64_t sum(size_t first, size_t second) const {
    return numbers[first].value_or(0) + numbers[second].value_or(0);
  }

  char state = 0;  // 0 if it has gone.
  std::array<std::optional<uint64_t>, kCpu + 1> numbers;
};

// Readers of /proc. They return empty results for a process that has exited.
std::string proc_path(pid_t pid, std::string_view file);
std::vector<pid_t> list_processes();
std::vector<pid_t> list_threads(pid_t pid);
std::string thread_name(pid_t tid);
std::vector<CodeMapping> code_mappings(pid_t pid);
// With those that are not executable.
std::vector<CodeMapping> all_mappings(pid_t pid);
ProcessSnapshot snapshot_process(pid_t pid);
// The process that a thread belongs to.
std::optional<pid_t> process_of(pid_t tid);
// The running descendants of these processes, excluding the agent's own process tree. It reads a
// file for every process on the board, or for every one that `may_descend` accepts.
using PidFilter = std::function<bool(uint32_t pid)>;
std::vector<pid_t> descendants_of(const std::vector<pid_t>& ancestors,
                                  const PidFilter& may_descend = {});
// The start time, which tells a process from a later one with its pid. Nothing once it has exited.
std::optional<uint64_t> start_ticks(pid_t pid);
// /proc gives its times in clock ticks.
uint64_t ticks_to_ns(uint64_t ticks);
// The base names of the executable and of argv[0].
std::vector<std::string> program_names(pid_t pid);
// The main thread's stack pointer at exec. Nothing without ptrace permission.
std::optional<uint64_t> initial_stack_pointer(pid_t pid);
std::optional<pid_t> parent_of(pid_t pid);
// How often a thread has left a CPU.
std::optional<uint64_t> context_switches(pid_t tid);

struct MapsLine {
  CodeMapping mapping;
  std::string_view permissions;

  bool is_executable() const { return permissions.find('x') != std::string_view::npos; }
};
MapsLine split_maps_line(std::string_view line);
std::string_view without_deleted_mark(std::string_view path);
// An O_PATH descriptor, if the path leads to a regular file. O_PATH does not really open the file:
// opening a FIFO blocks, and opening a device can have side effects. Sets errno on failure.
base::UniqueFd find_regular_file(const std::string& path);
// Reopens the file behind an O_PATH descriptor, without changing its access time.
base::UniqueFd open_for_reading(const base::UniqueFd& place);
base::UniqueFd open_regular_file(const std::string& path);

}  // namespace flame::agent::target
