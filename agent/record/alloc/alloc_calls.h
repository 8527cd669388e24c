#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "agent/record/heap/process_heap.h"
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
// one thread's calls, which the program itself made. It cannot rely on seeing a call return, since
// that may throw, or be in code whose returns have no uprobes.
class AllocNesting {
 public:
  // `stack` is memory from the call's stack pointer up.
  bool begins_request(const AllocCall& call, std::string_view stack);
  void on_request_returned() { calls_.clear(); }

 private:
  std::vector<AllocCall> calls_;  // Of the request in progress, outermost first.
};

// One thread's requests that have yet to return their blocks. Uprobes on the return instructions
// tell those. A uretprobe would too, but no exception or unwinder gets past the return address that
// it plants.
class OpenRequests {
 public:
  struct Request {
    uint64_t stack_pointer = 0;
    std::optional<uint64_t> result_address;    // Where posix_memalign puts the block's.
    std::optional<heap::Allocation> sampled;   // Nothing if it was not.
    std::optional<uint64_t> result_of_callee;  // Of the last allocator that it called.
  };
  struct Return {
    uint64_t stack_pointer = 0;  // As it was at the function's entry.
    uint64_t value = 0;
    std::string_view stack;  // From there up. It may be empty.
  };
  // `block` is 0 if the request failed, and nothing if it is unknown.
  using OnEnd = std::function<void(const Request&, std::optional<uint64_t> block)>;

  void begin(const Request& request, const OnEnd& on_end);
  // Returns whether a request ended with it.
  bool on_return(const Return& hit, const OnEnd& on_end);
  // Ends those that cannot be open while the stack pointer is this high.
  void abandon_below(uint64_t stack_pointer, const OnEnd& on_end);

 private:
  std::vector<Request> requests_;  // Several only if a signal or a new_handler allocates.
};

// Limits the rate at which new stacks are written. Above the limit, a request smaller than a step
// is kept with a probability proportional to its size.
class AllocThinner {
 public:
  static constexpr uint64_t kSamplesPerSecond = 5000;
  static constexpr uint64_t kBurstSamples = 10'000;

  // Returns the bytes that the request stands for, or 0 to drop it.
  uint64_t weigh(uint64_t bytes, uint64_t time_ns);

 private:
  void earn(uint64_t time_ns);

  uint64_t step_bytes_ = 1;
  uint64_t credit_ = kBurstSamples;
  uint64_t earned_until_ns_ = 0;
  std::array<unsigned short, 3> random_{1, 2, 3};
};

}  // namespace flame::agent::alloc
