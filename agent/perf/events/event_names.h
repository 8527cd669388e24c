#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/event_meaning.pb.h"

namespace flame::agent::events {

struct EventSpec {
  std::string name;  // Without modifiers, and never an alias.
  uint32_t type = 0;
  uint64_t config = 0;
  uint64_t config1 = 0;
  uint64_t config2 = 0;
  bool user = true;
  bool kernel = true;
  uint32_t precise = 0;       // How many times :p was given.
  uint64_t period = 0;        // Its own rate, as in page-faults/period=10/,
  uint64_t frequency_hz = 0;  // or cycles/freq=999/.
  wire::Meaning meaning = wire::MEANING_AS_NAMED;

  std::vector<uint32_t> cpus;  // The only CPUs that it opens on. Empty: any.

  // The remaining fields come from a PMU's directory in sysfs.
  bool is_uncore = false;  // It counts for the whole system, never for a thread.
  double scale = 1;        // A count times this is in `unit`.
  std::string unit;

  // With :u or :k, where it has one.
  std::string full_name() const;
  bool opens_on(uint32_t cpu) const;
  // Sets the type, the configs and what the modifiers ask for. It never clears exclude_kernel.
  void apply_to(perf_event_attr& attr) const;

  bool is_clock() const;
  bool measures_cpu_time() const;  // A clock, or cycles.
  // True for hardware events that any running code causes, so that a busy loop can test them.
  bool counts_any_code() const;
  // True for events that the kernel counts one by one: faults, switches and tracepoints.
  bool is_discrete() const;
  // True for perf's hardware and cache events, except cycles and instructions.
  bool varies_by_core() const;
};

// True for events that never occur if the kernel is excluded.
bool happens_in_kernel(uint32_t type, uint64_t config);

struct CoreFamily;
// Null on x86-64, where perf's names mean what they say.
const CoreFamily* native_core_family();

// Where the kernel describes its events. Tests point these at trees of their own.
struct EventDirs {
  std::string pmus = "/sys/bus/event_source/devices";
  std::vector<std::string> tracing = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
  bool may_mount_tracing = true;  // If it is mounted at none of those paths.
  std::string root;               // A prefix for the paths that describe the cores.
  const CoreFamily* cores = native_core_family();
};

// One entry of -e: perf's hardware, cache and software names, a core event, rNNN, PMU/TERMS/, a
// PMU's own name for an event, or CATEGORY:TRACEPOINT, then modifiers. It gives several events for
// a glob of core events or tracepoints, and for a name that several PMUs have. Throws Error.
std::vector<EventSpec> resolve_events(std::string_view text, const EventDirs& directories = {});
// The same, but it also throws for an event that is unsafe to open.
std::vector<EventSpec> parse_events(std::string_view text, const EventDirs& directories = {});
// For text that names exactly one event.
EventSpec parse_event(std::string_view text);

}  // namespace flame::agent::events
