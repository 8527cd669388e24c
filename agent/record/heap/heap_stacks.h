#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "agent/perf/tracer.h"

namespace flame::agent::heap {

// Writes each stack that allocates once in a chunk, under a number. Two stacks are the same if
// every word that an unwinder could use is.
class HeapStacks {
 public:
  // `sample` has the registers, and `stack` the memory from its stack pointer up. Returns 0 if the
  // stack is new and the link has no room for it.
  uint32_t number_of(wire::Sample& sample, std::string_view stack, perf::TracerOutput& output);
  // The same, but a new stack is not written, and gets 0.
  uint32_t find(const wire::Sample& sample, std::string_view stack, perf::TracerOutput& output);
  // Call it when a process maps code, since its addresses may then mean other functions.
  void forget(uint32_t pid) { by_process_.erase(pid); }
  uint32_t written() const { return written_; }

 private:
  void follow_chunk(uint64_t chunk);

  std::unordered_map<uint32_t, std::unordered_map<uint64_t, uint32_t>> by_process_;
  uint64_t chunk_ = 0;
  uint32_t written_ = 0;
};

}  // namespace flame::agent::heap
