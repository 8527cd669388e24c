#pragma once

#include <string>

#include "proto/bench.pb.h"

namespace flame::agent::probes {

inline wire::Measurement& add_measurement(wire::ProbeResult& result, const std::string& metric,
                                          const char* unit, double value) {
  wire::Measurement& measurement = *result.add_measurements();
  measurement.set_metric(metric);
  measurement.set_unit(unit);
  measurement.set_value(value);
  return measurement;
}

// On every measurement so far.
inline void set_caveat(wire::ProbeResult& result, wire::Caveat caveat) {
  for (wire::Measurement& measurement : *result.mutable_measurements()) {
    measurement.set_caveat(caveat);
  }
}

}  // namespace flame::agent::probes
