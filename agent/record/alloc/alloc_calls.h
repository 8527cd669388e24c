#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "proto/alloc.pb.h"

namespace flame::agent::alloc {

// A thread's state at the first instruction of an allocation function.
struct AllocCall {
  size_t uprobe = 0;
  wire::AllocUprobe::Form form = wire::AllocUprobe::FORM_MALLOC;
  uint64_t entry = 0;
  uint64_t code_bytes = 0;
  uint64_t stack_pointer = 0;
  uint64_t return_address = 0;
  uint64_t bytes = 0;
  bool resizes = false;  // It was passed an existing block, as realloc is.
};

// Sets `bytes` and `resizes`. A request that no address space could hold counts as 0 bytes.
void read_arguments(AllocCall& call, uint64_t first, uint64_t second, uint64_t third);

// Allocators call each other: new[] jumps to new, which calls malloc. This finds the outermost of
// one thread's calls, which the program itself made. A uretprobe would tell too, but it doubles the
// cost, and exceptions cannot be thrown through the return address that it plants.
class AllocNesting {
 public:
  // `stack` is memory from the call's stack pointer up.
  bool begins_request(const AllocCall& call, std::string_view stack);
  // Null before the first call.
  const AllocCall* latest() const { return calls_.empty() ? nullptr : &calls_.back(); }

 private:
  std::vector<AllocCall> calls_;  // Of the request in progress, outermost first.
};

// Limits the sample rate while keeping the expected total right. Above the limit, a request smaller
// than a step is kept with a probability proportional to its size, and weighs a step.
class AllocThinner {
 public:
  static constexpr uint64_t kSamplesPerSecond = 5000;
  static constexpr uint64_t kBurstSamples = 10'000;

  // Returns the sample's weight, or 0 to drop the request.
  uint64_t weigh(uint64_t bytes, uint64_t time_ns);

 private:
  void earn(uint64_t time_ns);

  uint64_t step_bytes_ = 1;
  uint64_t credit_ = kBurstSamples;
  uint64_t earned_until_ns_ = 0;
  std::array<unsigned short, 3> random_{1, 2, 3};
};

}  // namespace flame::agent::alloc
