#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/perf/events/core_family.h"

namespace flame::agent::events {

// The online cores, as far as their events are known.
class BoardCores {
 public:
  explicit BoardCores(EventDirs directories);

  bool are_mixed() const;
  // An event that only some cores have is limited to their CPUs.
  std::vector<EventSpec> events() const;
  // The events that stat counts here in addition to software events, cycles and instructions.
  std::vector<std::string> default_event_names() const;
  // What one of perf's generic events counts on these cores.
  wire::Meaning meaning_of(const EventSpec& generic) const;
  // Why an event that T-Head's driver mishandles is never opened, and what to name instead.
  std::string explain_unsafe(const EventSpec& spec) const;

 private:
  bool all_are(CoreModels models) const;

  EventDirs directories_;
  std::map<uint32_t, CoreModels> models_;  // By CPU. Empty without a CoreFamily.
};

}  // namespace flame::agent::events
