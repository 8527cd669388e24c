#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/model/importer.h"

namespace flame::host::pprof {

// The format has no magic number: this looks for a run of its fields.
bool is_pprof(std::string_view start);

// Reads a pprof profile that is no longer gzipped. Each sample type is a measure, the default
// first.
class PprofReader : public model::Importer {
 public:
  PprofReader(std::string source, binaries::SearchPaths paths)
      : source_(std::move(source)), paths_(std::move(paths)) {}

  void feed(std::string_view bytes) override;
  model::Profile finish() override;

 private:
  std::string source_;
  binaries::SearchPaths paths_;
  std::string bytes_;
};

}  // namespace flame::host::pprof
