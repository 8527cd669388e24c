#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/perf/events/event_names.h"

namespace flame::agent::events {

// perf's hardware, software and cache events, whether or not this board has them.
std::vector<EventSpec> generic_events();

// A performance monitoring unit, as its directory in sysfs describes it.
class Pmu {
 public:
  static std::vector<Pmu> all(const EventDirs& directories);

  const std::string& name() const { return name_; }
  std::vector<std::string> event_names() const;
  // `terms` is the text between the slashes: event names, and fields with their values. Throws
  // Error.
  EventSpec event(std::string_view terms) const;

 private:
  Pmu(std::string name, std::string directory)
      : name_(std::move(name)), directory_(std::move(directory)) {}
  void apply_named_event(const std::string& event, std::string_view terms, EventSpec& spec) const;
  void apply_field(std::string_view term, EventSpec& spec) const;

  std::string name_;
  std::string directory_;
};

// Applies period=N, freq=N or name=TEXT, which any event takes. False for another term.
bool apply_common_term(std::string_view term, EventSpec& spec);

}  // namespace flame::agent::events
