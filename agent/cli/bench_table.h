#pragma once

#include <string>
#include <vector>

#include "proto/bench.pb.h"

namespace flame::agent::cli {

// It ran, and passed every check.
bool is_valid(const wire::ProbeResult& result);

// The results in plain text, for a serial console of 80 columns.
std::string bench_table(const wire::BenchHeader& header,
                        const std::vector<wire::ProbeResult>& results);

}  // namespace flame::agent::cli
