#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/model/importer.h"

namespace flame::host::gmon {

bool is_gmon(std::string_view start);

// Reads what a -pg program writes as it exits. That program must be among the symbol paths.
// The one measure is in microseconds, and its stacks are estimated.
class GmonReader : public model::Importer {
 public:
  GmonReader(std::string source, binaries::SearchPaths paths)
      : source_(std::move(source)), paths_(std::move(paths)) {}

  void feed(std::string_view bytes) override;
  model::Profile finish() override;

 private:
  std::string source_;
  binaries::SearchPaths paths_;
  std::string bytes_;
};

}  // namespace flame::host::gmon
