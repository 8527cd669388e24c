#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::latency {

// What a stack shows a thread to be waiting for.
enum class Awaited : uint8_t {
  kOther,
  kLock,
  kKernelLock,
  kStorage,
  kTime,  // Or a signal, or another task's end: the thread has nothing else to do.
};

// What the stack of a wait, or of its waker, says.
struct Place {
  // The same for stacks that differ only in their addresses or in how the kernel waits. 0 if there
  // is no stack.
  uint32_t id = 0;
  // The innermost that is neither the C library's nor the program's own wrapper of a lock or sleep.
  model::StringId function = model::kEmptyString;
  bool is_kernel_only = false;
  // What that called: the wrapper, or else the C library's function if it says more than `awaited`.
  std::string_view call;
  bool is_wrapped = false;
  Awaited awaited = Awaited::kOther;
  bool unlocks = false;     // It is releasing a lock of the program's.
  bool may_unlock = false;  // It wakes a thread as releasing any kind of lock would.
};

class Places {
 public:
  explicit Places(const model::Profile& profile) : profile_(profile) {}

  const Place& of(model::StackId stack) const;
  // Outermost first, without the state's frame.
  std::vector<const model::Frame*> frames(model::StackId stack) const;
  // The frames that Place::id stands for.
  std::vector<const model::Frame*> own_frames(model::StackId stack) const;
  bool is_exiting(model::StackId stack) const;
  // "the disk's interrupt", for the stack of one.
  std::string interrupt_name(model::StackId stack) const;

 private:
  Place read(model::StackId stack) const;

  const model::Profile& profile_;
  mutable std::unordered_map<model::StackId, Place> known_;
  mutable boost::unordered_flat_map<std::vector<model::StringId>, uint32_t> ids_;
};

}  // namespace flame::host::latency
