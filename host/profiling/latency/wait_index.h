#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/profiling/latency/places.h"

namespace flame::host::latency {

// A profile's waits by thread, those that filters left out included. It refers to the profile.
class WaitIndex {
 public:
  struct Sample {
    uint64_t time_ns = 0;
    model::StackId stack = model::kEmptyStack;
  };

  explicit WaitIndex(const model::Profile& profile);

  const model::Profile& profile() const { return profile_; }
  const Places& places() const { return places_; }
  const model::WaitCause& cause_of(const model::Wait& wait) const {
    return profile_.scheduling.causes[wait.cause];
  }

  // A task is a thread under all the names that it has had.
  size_t task_count() const { return waits_.size(); }
  uint32_t task_of(model::ThreadId thread) const { return tasks_[thread]; }
  // In order of time.
  std::span<const model::Wait* const> waits_of(uint32_t task) const { return waits_[task]; }
  bool passes_filters(const model::Wait& wait) const;
  // Those of the first measure that the filters left, in order of time.
  std::span<const Sample> samples_of(uint32_t task) const;
  // Its waits before this time are those of a wrapper script, or of a command that the script ran.
  uint64_t program_start_ns(uint32_t task) const { return program_starts_ns_[task]; }

  // Where the wait's own stack says that it was. Its id is 0 if the stack is borrowed.
  const Place& own_place(const model::Wait& wait) const {
    return places_.of(wait.has_borrowed_stack ? model::kEmptyStack : wait.stack);
  }
  // By its own stack, or without one by that of its waker.
  bool is_for_lock(const model::Wait& wait) const;

  // Safe on a terminal. It has the tid where several threads that wait have the name.
  std::string label_of(model::ThreadId thread) const;

 private:
  void find_wrappers();

  const model::Profile& profile_;
  Places places_;
  std::vector<uint32_t> tasks_;  // By thread.
  std::vector<std::vector<const model::Wait*>> waits_;
  std::vector<uint64_t> program_starts_ns_;
  mutable std::vector<std::vector<Sample>> samples_;  // Filled at the first use.
  std::unordered_map<model::StringId, uint32_t> tasks_named_;
};

// These are safe on a terminal.
std::string name_text(std::string_view name);
// "flush_log (fsync)"; empty if there is no stack. The C library's function is only for a thread
// that slept in it.
std::string place_text(const model::Profile& profile, const Place& place, model::ThreadState state);
// "18.2 ms"
std::string length_text(uint64_t ns);

}  // namespace flame::host::latency
