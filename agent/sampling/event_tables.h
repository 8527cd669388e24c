#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/sampling/event_names.h"
#include "agent/sampling/tracefs.h"

namespace flame {

// perf's hardware, software and cache events, whether or not this board has them.
std::vector<EventSpec> generic_events();

// A performance monitoring unit, as its directory in sysfs describes it.
class Pmu {
 public:
  static std::vector<Pmu> all(const EventFolders& folders);

  const std::string& name() const { return name_; }
  std::vector<std::string> event_names() const;
  // `terms` is the text between the slashes: event names, and fields with their values. Throws
  // Error.
  EventSpec event(std::string_view terms) const;

 private:
  Pmu(std::string name, std::string folder) : name_(std::move(name)), folder_(std::move(folder)) {}
  void apply_named_event(const std::string& event, std::string_view terms, EventSpec& spec) const;
  void apply_field(std::string_view term, EventSpec& spec) const;

  std::string name_;
  std::string folder_;
};

// Applies period=N, freq=N or name=TEXT, which any event takes. False for another term.
bool apply_common_term(std::string_view term, EventSpec& spec);

// The kernel's tracepoints, through tracefs.
class Tracepoints {
 public:
  // Throws Error, with a remedy, if they cannot be read.
  explicit Tracepoints(const EventFolders& folders);

  std::vector<std::string> categories() const;
  std::vector<std::string> names_in(const std::string& category) const;
  // Both may be globs. Throws Error if there is none.
  std::vector<EventSpec> matching(std::string_view category, std::string_view name) const;

 private:
  Tracefs tracefs_;
  std::string folder_;
};

}  // namespace flame
