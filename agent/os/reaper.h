#pragma once

#include <sys/types.h>

#include <functional>

namespace flame::agent::os {

// A small process that cleans up what the kernel would not, even if the agent is killed. It is told
// to do so when this object is destroyed, or when the thread that created it dies.
class Reaper {
 public:
  // `duty` runs in a fork of a threaded program, so it must not allocate. All signals are blocked.
  // Throws Error.
  explicit Reaper(const std::function<void()>& duty);
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  // Waits until the duty is done.
  ~Reaper();

  pid_t pid() const { return pid_; }

  // The remaining functions are for `duty` to call.

  // Drops the agent's name, its process group, and all its descriptors except `kept`.
  static void detach_from_agent(int kept);
  // Returns true, only once, when it is time to clean up, and false when a child may have exited.
  static bool wait_for_dismissal();
  // Also kills their descendants, if this process is their subreaper.
  static void kill_children();

 private:
  pid_t pid_ = 0;
};

// These do not allocate.
void close_descriptors_from(int first, int kept, int also_kept = -1);
// As far as it can, and without following a link or entering a mount.
void remove_tree(const char* path);

}  // namespace flame::agent::os
