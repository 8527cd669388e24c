#include "host/profiling/latency/places.h"

#include <algorithm>
#include <span>

#include "common/base/strings.h"
#include "host/support/text.h"

namespace flame::host::latency {
namespace {

using Frames = std::span<const model::Frame* const>;
using Marks = std::span<const std::string_view>;

// Parts of the names of functions in glibc, musl, libstdc++, Rust's library and Linux.
constexpr std::string_view kTakesLock[] = {"pthread_mutex_lock",
                                           "pthread_mutex_timedlock",
                                           "pthread_mutex_clocklock",
                                           "pthread_mutex_cond_lock",
                                           "pthread_rwlock_",
                                           "lll_lock_wait",
                                           "__lockfile",
                                           "futex_lock_pi",
                                           "lock_contended"};
constexpr std::string_view kTakesKernelLock[] = {"mutex_lock", "rwsem_down_", "rt_mutex_slowlock",
                                                 "rtlock_slowlock"};
constexpr std::string_view kUsesStorage[] = {"io_schedule",    "jbd2_",       "fsync",
                                             "fdatasync",      "folio_wait_", "wait_on_page_",
                                             "submit_bio_wait"};
constexpr std::string_view kPassesTime[] = {
    "nanosleep", "usleep",     "sys_pause", "sigsuspend",   "sigtimedwait",      "do_wait_",
    "sys_wait4", "sys_waitid", "waitpid",   "pthread_join", "pthread_clockjoin", "thread::join"};
constexpr std::string_view kWaitsOnFutex[] = {"futex_wait"};
constexpr std::string_view kExits[] = {"do_exit"};
constexpr std::string_view kFaults[] = {"handle_mm_fault"};
constexpr std::string_view kUnlocks[] = {"pthread_mutex_unlock", "pthread_rwlock_unlock",
                                         "lll_lock_wake", "futex_unlock_pi"};
constexpr std::string_view kMayUnlock[] = {"futex_wake", "mutex_unlock", "rwsem_wake",
                                           "slowunlock"};
constexpr std::string_view kCallsHandlers[] = {"handle_irq_event", "__do_softirq",
                                               "handle_softirqs", "flush_smp_call_function_queue"};
constexpr std::string_view kEndsDiskRequest[] = {"blk_", "bio_endio"};
constexpr std::string_view kReceivesPackets[] = {"net_rx_action"};
// Whole words in the names of a program's own wrappers, such as pthreadMutexEnter or Guard::~Guard.
constexpr std::string_view kWrapperWords[] = {"mutex",     "lock",  "unlock",  "rwlock",
                                              "guard",     "cond",  "condvar", "sem",
                                              "semaphore", "futex", "sleep"};
constexpr ptrdiff_t kMostWrappers = 4;

bool is_wrapper(std::string_view name) {
  std::string spaced;
  for (const char letter : name.substr(0, name.find_first_of("<("))) {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (is_upper && !spaced.empty() && spaced.back() >= 'a') spaced += ' ';
    spaced += letter;
  }
  spaced = support::ascii_lower(spaced);
  return std::ranges::any_of(base::split(spaced, " _:~."), [](std::string_view word) {
    return std::ranges::count(kWrapperWords, word) > 0;
  });
}

// How many of the innermost of a program's frames are wrappers that hide a better name.
ptrdiff_t count_wrappers(const model::Profile& profile, Frames own) {
  const auto end = own.rbegin() + std::min(std::ssize(own), kMostWrappers + 1);
  const auto caller = std::find_if_not(own.rbegin(), end, [&](const model::Frame* frame) {
    const std::string& name = profile.strings[frame->function];
    return is_wrapper(name) || name.starts_with("std::");
  });
  const bool is_better =
      caller != end && (*caller)->kind == model::FunctionKind::kCode && !(*caller)->kernel;
  return is_better ? caller - own.rbegin() : 0;
}

bool has_mark(std::string_view name, Marks marks) {
  name = name.substr(0, name.find('<'));  // A template's arguments may name anything.
  return std::ranges::any_of(marks, [&](auto mark) { return name.find(mark) != support::kAbsent; });
}

// Where `in_kernel`, only the kernel's frames count.
bool shows(const model::Profile& profile, Frames frames, Marks marks, bool in_kernel = false) {
  return std::ranges::any_of(frames, [&](const model::Frame* frame) {
    return (frame->kernel || !in_kernel) && has_mark(profile.strings[frame->function], marks);
  });
}

Awaited awaited_in(const model::Profile& profile, Frames frames) {
  if (shows(profile, frames, kTakesLock)) return Awaited::kLock;
  if (shows(profile, frames, kTakesKernelLock, true)) return Awaited::kKernelLock;
  if (shows(profile, frames, kUsesStorage)) return Awaited::kStorage;
  return shows(profile, frames, kPassesTime) ? Awaited::kTime : Awaited::kOther;
}

// "fsync" for __GI_fsync, under whatever the C++ library has wrapped it in.
std::string_view library_call(const model::Profile& profile, Frames frames) {
  if (shows(profile, frames, kFaults, true)) return "page fault";
  for (const model::Frame* frame : frames) {
    std::string_view name = profile.strings[frame->function];
    if (!frame->wait_mechanism || frame->kernel || frame->kind != model::FunctionKind::kCode ||
        name.starts_with("std::") || name.starts_with("__gthread")) {
      continue;
    }
    for (const std::string_view prefix : {"__GI_", "__libc_", "__", "_"}) {
      if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    return name.substr(0, name.find('@'));
  }
  // A stack from /proc may stop in an unnamed part of the C library.
  return shows(profile, frames, kWaitsOnFutex, true) ? "futex" : "";
}

}  // namespace

std::vector<const model::Frame*> Places::frames(model::StackId stack) const {
  if (model::info_of(model::state_of(profile_, stack)).is_wait)
    stack = profile_.stacks[stack].parent;
  std::vector<const model::Frame*> path;
  for (; stack != model::kEmptyStack; stack = profile_.stacks[stack].parent) {
    path.push_back(&profile_.frames[profile_.stacks[stack].frame]);
  }
  std::ranges::reverse(path);
  return path;
}

std::vector<const model::Frame*> Places::own_frames(model::StackId stack) const {
  std::vector<const model::Frame*> path = frames(stack);
  std::erase_if(path,
                [](const model::Frame* frame) { return frame->kernel && frame->wait_mechanism; });
  return path;
}

Place Places::read(model::StackId stack) const {
  const std::vector<const model::Frame*> path = frames(stack);
  const auto inner = std::ranges::find_if(path, &model::Frame::wait_mechanism);
  if (inner == path.begin()) return {};
  const model::Frame& own = **(inner - 1);
  if (profile_.strings[own.function] == model::kNoStackName ||
      own.kind == model::FunctionKind::kTruncated)
    return {};

  std::vector<model::StringId> names;
  for (const model::Frame* frame : own_frames(stack)) names.push_back(frame->function);
  // A stack with no frame of the program's has the mechanism's outermost in their place.
  const bool is_cut_short =
      path.front()->kind == model::FunctionKind::kTruncated && inner - path.begin() == 2;
  const Frames mechanism(own.kernel ? path.begin() : inner - (is_cut_short ? 1 : 0), path.end());
  const bool unlocks = shows(profile_, mechanism, kUnlocks);
  Place place{.id = ids_.try_emplace(std::move(names), ids_.size() + 1).first->second,
              .function = own.function,
              .is_kernel_only = own.kernel,
              .awaited = awaited_in(profile_, mechanism),
              .unlocks = unlocks,
              .may_unlock = unlocks || shows(profile_, mechanism, kMayUnlock)};
  if (const ptrdiff_t wrappers = count_wrappers(profile_, Frames(path.begin(), inner));
      wrappers > 0) {
    place.function = inner[-wrappers - 1]->function;
    place.call = profile_.strings[inner[-wrappers]->function];
    place.is_wrapped = true;
  } else if (place.awaited != Awaited::kLock && place.awaited != Awaited::kTime) {
    place.call = library_call(profile_, mechanism);
  }
  return place;
}

const Place& Places::of(model::StackId stack) const {
  const auto known = known_.find(stack);
  return known != known_.end() ? known->second : known_[stack] = read(stack);
}

bool Places::is_exiting(model::StackId stack) const {
  return shows(profile_, frames(stack), kExits, true);
}

std::string Places::interrupt_name(model::StackId stack) const {
  const std::vector<const model::Frame*> path = frames(stack);
  // The frames before these are those of whatever was interrupted.
  const auto caller = std::find_if(path.rbegin(), path.rend(), [&](const model::Frame* frame) {
    return frame->kernel && has_mark(profile_.strings[frame->function], kCallsHandlers);
  });
  if (caller == path.rend() || caller == path.rbegin()) return "an interrupt";
  const Frames handler(caller.base(), path.end());
  if (shows(profile_, handler, kEndsDiskRequest)) return "the disk's interrupt";
  if (shows(profile_, handler, kReceivesPackets)) return "a network packet";
  return "an interrupt (" + profile_.strings[handler.front()->function] + ")";
}

}  // namespace flame::host::latency
