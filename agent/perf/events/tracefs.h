#pragma once

#include <string>
#include <vector>

#include "agent/perf/events/event_names.h"
#include "common/base/unique_fd.h"

namespace flame::agent::events {

// The kernel's tracing file system. If the board has not mounted it, this holds a detached mount,
// so that the board's own mounts stay unchanged.
class Tracefs {
 public:
  // Throws Error, with a remedy.
  explicit Tracefs(const EventDirs& directories);

  // Valid for the lifetime of this object.
  const std::string& directory() const { return directory_; }

 private:
  base::UniqueFd own_mount_;
  std::string directory_;
};

// The kernel's tracepoints, through tracefs.
class Tracepoints {
 public:
  // Throws Error, with a remedy, if they cannot be read.
  explicit Tracepoints(const EventDirs& directories);

  std::vector<std::string> categories() const;
  std::vector<std::string> names_in(const std::string& category) const;
  // Both may be globs. Throws Error if there is none.
  std::vector<EventSpec> matching(std::string_view category, std::string_view name) const;

 private:
  Tracefs tracefs_;
  std::string directory_;
};

}  // namespace flame::agent::events
