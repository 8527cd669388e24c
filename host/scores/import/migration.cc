// The words here are those that the first release wrote, whatever the agent's notes say now.

#include "host/scores/import/migration.h"

#include <algorithm>

namespace flame::host::scores::importer {
namespace {

bool has_note(const wire::ProbeResult& result, const std::string& words) {
  return std::ranges::any_of(result.notes(), [&](const std::string& note) {
    return note.find(words) != std::string::npos;
  });
}

wire::Caveat storage_caveat(const wire::ProbeResult& result, const std::string& metric) {
  if (has_note(result, "is in RAM")) return wire::CAVEAT_RAM_NOT_STORAGE;
  if (metric.find("read") == std::string::npos) return wire::CAVEAT_NONE;
  const auto mode = result.parameters().find("mode");
  const bool at_random = !metric.starts_with("seq_") && mode != result.parameters().end() &&
                         mode->second.starts_with("random");
  const std::string reads = at_random ? "random reads" : "sequential reads";
  if (has_note(result, reads + " came from the page cache")) return wire::CAVEAT_PAGE_CACHE;
  if (has_note(result, reads + " may have come")) return wire::CAVEAT_MAYBE_PAGE_CACHE;
  return wire::CAVEAT_NONE;
}

wire::Caveat noted_caveat(const wire::ProbeResult& result, const std::string& metric) {
  if (result.probe() == "fileio") return storage_caveat(result, metric);
  if (result.probe() == "network" && !metric.starts_with("loopback")) {
    if (has_note(result, "are one machine")) return wire::CAVEAT_ONE_MACHINE;
    if (has_note(result, "the link passes through")) return wire::CAVEAT_RELAY;
  }
  if (metric == "mib_per_s" && has_note(result, "the first cache"))
    return wire::CAVEAT_CACHE_NOT_RAM;
  if (result.probe() == "stream" && has_note(result, "may be of a cache"))
    return wire::CAVEAT_MAYBE_CACHE;
  return wire::CAVEAT_NONE;
}

}  // namespace

void migrate_marks(wire::ProbeResult& result) {
  for (wire::Measurement& measurement : *result.mutable_measurements()) {
    measurement.set_caveat(noted_caveat(result, measurement.metric()));
  }
  result.set_scaled_down(has_note(result, "writing was slow"));
  if (result.probe() != "network") return;
  for (const std::string& note : result.notes()) {
    const auto says = [&](const char* words) { return note.find(words) != std::string::npos; };
    if (says("was not measured") || says("broke off")) result.add_omissions(note);
  }
}

}  // namespace flame::host::scores::importer
