#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/import/perf_data/description.h"

namespace flame::host::perf_data {

// Versions of perf name their events in different places, and in a pipe some do so before they have
// listed the events.
class EventNames {
 public:
  // The feature HEADER_EVENT_DESC.
  void read_descriptions(std::string_view bytes);
  // The feature HEADER_TRACING_DATA, or what follows its record in a pipe.
  void read_tracing_data(std::string_view bytes);
  // The bodies of PERF_RECORD_EVENT_UPDATE and PERF_RECORD_HEADER_EVENT_TYPE.
  void read_update(std::string_view body);
  void read_event_type(std::string_view body);

  // Gives each event a name of its own.
  void name(Description& description) const;

 private:
  std::vector<std::string> in_order_;
  std::map<uint64_t, std::string> by_id_;
  std::map<uint64_t, std::string> tracepoints_;  // By attr.config.
};

}  // namespace flame::host::perf_data
