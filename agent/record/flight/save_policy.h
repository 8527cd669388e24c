#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "proto/trigger.pb.h"

namespace flame::agent::flight {

// Decides when the kept past is saved: after the event has ended, so that the file holds all of it,
// and only once for each event. The recorder has one under --keep, as flight_->policy(), and
// calls it on its own thread.
class SavePolicy {
 public:
  // An event has ended once its condition has been quiet for this long.
  static constexpr uint64_t kTailNs = 2'000'000'000;
  // A longer event is saved while it goes on.
  static constexpr uint64_t kLongestWaitNs = 30'000'000'000;
  static constexpr size_t kMostTriggers = 32;

  struct Fired {
    wire::Trigger trigger;
    uint64_t time_ns = 0;
  };

  // Starts a save, or joins the one that is pending. It ends up as a record of the saved file.
  // The target's exit saves at once, and so does SIGUSR2 unless an event is going on.
  void fire(const wire::Trigger& trigger, uint64_t time_ns);
  // A condition that has fired is still over its limit. Call it at least once a second meanwhile.
  void still_firing(const wire::TriggerCondition& condition, uint64_t time_ns);

  bool is_pending() const { return !fired_.empty(); }
  // When the pending save is due; UINT64_MAX if there is none.
  uint64_t due_ns() const;
  // Ends the pending save, and returns what fired, in order.
  std::vector<Fired> take();

 private:
  struct Event {
    uint64_t last_ns = 0;
    bool is_saved = false;
  };

  std::map<std::string, Event> events_;  // By serialized condition.
  std::vector<Fired> fired_;
  uint64_t latest_due_ns_ = 0;
};

}  // namespace flame::agent::flight
