#pragma once

#include <vector>

#include "agent/probes/probe.h"

namespace flame {

// Each in the order of the survey.
std::vector<Probe> numeric_probes();
std::vector<Probe> system_probes();
std::vector<Probe> network_probes();

}  // namespace flame
