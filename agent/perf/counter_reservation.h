#pragma once

#include <linux/perf_event.h>

#include <cerrno>
#include <cstdint>

namespace flame::agent::perf {

// The errors of open_perf_event for an event that T-Head's driver would mishandle.
inline constexpr int kUnsafeEvent = ECANCELED;
inline constexpr int kCounterInUse = EBUSY;
inline constexpr int kCounterNamedTwice = EALREADY;

// Reserves a TheadDriver's fixed counters, so that no two users share one. A user is a thread that
// holds a CounterReservation. It keeps each counter that it asks for, for any number of targets and
// CPUs, until its last CounterReservation is destroyed or its process dies. Create and destroy it
// on that thread, and close the events first.
class CounterReservation {
 public:
  enum Reach {
    kAnyTarget,
    // It briefly counts only its own thread. Such users cannot disturb each other, so they share.
    kOwnThread,
  };

  explicit CounterReservation(Reach reach = kAnyTarget);
  CounterReservation(const CounterReservation&) = delete;
  CounterReservation& operator=(const CounterReservation&) = delete;
  ~CounterReservation();

  // These act for the calling thread, and return 0 or one of the codes above.

  // For an event that is closed before the next is opened.
  static int admit_trial(const perf_event_attr& attr);
  // For an event that stays open. Once it is noted, no different event gets its counter on that
  // CPU.
  static int admit(const perf_event_attr& attr, uint32_t cpu);
  static void note_opened(const perf_event_attr& attr, uint32_t cpu);
};

}  // namespace flame::agent::perf
