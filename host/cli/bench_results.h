#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "host/cli/kept_output.h"
#include "proto/bench.pb.h"

namespace flame {

// The .bench file of boards that run in parallel. At every moment it holds all that has arrived, as
// one run after another in the order of the boards.
class BenchResults {
 public:
  BenchResults(KeptOutput& output, size_t boards) : output_(output), runs_(boards) {}

  // From any thread. Throws Error.
  void add(size_t board, const wire::BenchRecord& record);

 private:
  KeptOutput& output_;
  std::mutex mutex_;
  std::vector<std::string> runs_;  // The packets of each board.
};

}  // namespace flame
