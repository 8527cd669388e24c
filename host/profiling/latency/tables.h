#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/profiling/latency/wait_index.h"

namespace flame::host::latency {

struct Figures {
  uint64_t count = 0;
  uint64_t total_ns = 0;
  uint64_t p50_ns = 0;
  uint64_t p99_ns = 0;
  uint64_t max_ns = 0;
};

// The waits of one thread in one state and Place.
struct WaitRow {
  const model::Wait* longest = nullptr;
  // A partial wait is in the percentiles only if the row has no other kind.
  Figures figures;
  size_t places = 0;
  uint64_t partial = 0;
  uint64_t borrowed = 0;              // How many have a borrowed stack.
  std::optional<model::Waker> waker;  // If those of one name ended more than half of them.
  bool has_several_wakers = false;    // Of that name.
};

struct SpanRow {
  model::StringId name = model::kEmptyString;
  Figures figures;
};

// A thread can be preempted anywhere, so those places would fill a table and say little.
enum class Preemptions : uint8_t { kByPlace, kByThread };

// Both put the largest total first.
std::vector<WaitRow> wait_rows(const WaitIndex& index, Preemptions preemptions);
std::vector<SpanRow> span_rows(const model::Profile& profile);

}  // namespace flame::host::latency
