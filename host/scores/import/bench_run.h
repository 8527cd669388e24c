#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/bench.pb.h"

namespace flame::host::scores::importer {

// The records of one board's run.
struct BenchRun {
  wire::BenchHeader header;
  wire::BenchLabel label;
  std::vector<wire::ProbeResult> results;
  std::optional<wire::BenchEnd> end;
  bool damaged = false;  // Some of its records could not be read.
};

// The runs in a .bench file. Throws Error, naming `source`, if it has none.
std::vector<BenchRun> read_bench_runs(std::string_view file, const std::string& source);

}  // namespace flame::host::scores::importer
