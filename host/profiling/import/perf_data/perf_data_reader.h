#pragma once

#include <string>
#include <string_view>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/model/importer.h"
#include "host/support/spool.h"

namespace flame::host::perf_data {

bool is_perf_data(std::string_view start);

// The file to read for an input: itself, unless it is a directory that perf record wrote.
std::string perf_data_within(const std::string& input);

// Reads what perf record writes, to a file or a pipe.
class PerfDataReader : public model::Importer {
 public:
  // `source` is the input's path, if it has one, and names it in messages.
  PerfDataReader(std::string source, binaries::SearchPaths paths);

  void feed(std::string_view bytes) override;
  model::Profile finish() override;

 private:
  std::string source_;
  binaries::SearchPaths paths_;
  support::Spool file_;
};

}  // namespace flame::host::perf_data
