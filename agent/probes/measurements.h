#pragma once

#include <string>

#include "proto/bench.pb.h"

namespace flame {

inline wire::Measurement& add_measurement(wire::ProbeResult& result, const std::string& metric,
                                          const char* unit, double value) {
  wire::Measurement& measurement = *result.add_measurements();
  measurement.set_metric(metric);
  measurement.set_unit(unit);
  measurement.set_value(value);
  return measurement;
}

}  // namespace flame
