#pragma once

#include <string>

#include "agent/sampling/event_names.h"
#include "proto/unique_fd.h"

namespace flame {

// The kernel's tracing file system. If the board has not mounted it, this holds a detached mount,
// so that the board's own mounts stay unchanged.
class Tracefs {
 public:
  // Throws Error, with a remedy.
  explicit Tracefs(const EventFolders& folders);

  // Valid for the lifetime of this object.
  const std::string& folder() const { return folder_; }

 private:
  UniqueFd own_mount_;
  std::string folder_;
};

}  // namespace flame
