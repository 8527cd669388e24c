#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "agent/os/reaper.h"
#include "agent/perf/events/tracefs.h"

namespace flame::agent::uprobes {

// Uprobes defined in tracefs, as the tracepoints flameagent_PID_TIME:pN. A definition changes no
// program until an event is opened on it, and then only that event's process.
//
// Events of the uprobe PMU need no definition, but cannot follow a target: to inherit one, the
// kernel reads its path again from the memory of the thread that forks, and fails the fork.
class UprobeGroup {
 public:
  // Removes the groups that dead agents left. Throws Error.
  UprobeGroup();

  // Returns the tracepoint's id. Throws Error.
  uint64_t define(const std::string& path, uint64_t file_offset);

 private:
  bool command(const std::string& line) const;
  void remove_abandoned() const;
  void remove_own() const;

  events::Tracefs tracefs_{events::EventDirs{}};
  std::string list_path_ = tracefs_.directory() + "/uprobe_events";
  base::UniqueFd list_;
  std::string name_;
  size_t count_ = 0;
  std::optional<os::Reaper> reaper_;  // Removes the uprobes once all their events are closed.
};

}  // namespace flame::agent::uprobes
