#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "agent/perf/events/event_names.h"
#include "proto/event_meaning.pb.h"

namespace flame::agent::events {

// A set of core models, one bit each, numbered by their CoreFamily.
using CoreModels = uint32_t;

struct CoreEvent {
  wire::Meaning meaning;
  CoreModels models;
  uint64_t code;
};

// What stat counts besides cycles and instructions. They fit the counters of all `models`.
struct DefaultCoreEvents {
  CoreModels models;
  const char* names;  // Comma-separated.
};

// One CPU's lines of /proc/cpuinfo.
struct CpuinfoFields {
  std::string operator[](const std::string& key) const {
    const auto found = values.find(key);
    return found == values.end() ? "" : found->second;
  }

  std::map<std::string, std::string> values;
};

// The cores of one architecture whose events the agent knows.
struct CoreFamily {
  // 0 for an unknown core.
  CoreModels (*identify)(uint32_t cpu, const CpuinfoFields& fields, size_t cpu_count,
                         const EventDirs& directories);
  // What one of perf's hardware or cache events counts. `models` has those of every CPU, and is 0
  // if nothing is known of one.
  wire::Meaning (*generic_meaning)(const EventSpec& event, CoreModels models,
                                   const EventDirs& directories);
  std::span<const CoreEvent> events;
  std::span<const DefaultCoreEvents> defaults;
};

// An agent refers only to its own architecture's, so the linker drops the other.
extern const CoreFamily kRiscvCoreFamily;
extern const CoreFamily kArmCoreFamily;

}  // namespace flame::agent::events
