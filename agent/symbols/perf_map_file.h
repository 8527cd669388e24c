#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

#include "common/base/unique_fd.h"

namespace flame::agent::symbols {

// A process's /tmp/perf-PID.map, in its own mount and pid namespaces. It stays readable after the
// process has exited. Anyone can write to /tmp, so the file is checked before it is read.
class PerfMapFile {
 public:
  // The process was running at `seen_ns`.
  PerfMapFile(pid_t pid, uint64_t seen_ns);

  // Looks for the file again. Returns a descriptor that this object owns, or -1.
  int open();
  // A time on the sample clock before which all of the file was written.
  uint64_t written_ns() const;
  bool writer_has_ended() const;

  std::string path() const { return "/tmp/" + name_; }
  // Why the file was last refused; null if it was not.
  const char* refusal() const { return refusal_; }

 private:
  const char* objection_to(int fd) const;
  uint64_t age_ns(const timespec& written) const;

  pid_t pid_;
  std::optional<uint64_t> start_ticks_;
  uint64_t started_ns_;    // On CLOCK_BOOTTIME.
  uint64_t wall_lead_ns_;  // Wall clock minus CLOCK_BOOTTIME, at construction.
  uid_t owner_ = 0;
  std::string name_;
  base::UniqueFd directory_;
  base::UniqueFd file_;
  const char* refusal_ = nullptr;
};

}  // namespace flame::agent::symbols
