#pragma once

#include <string>
#include <vector>

#include "host/profiling/latency/ranking.h"

namespace flame::host::latency {

// What held up the thread that ended a wait.
struct ChainLink {
  const model::Wait* wait = nullptr;  // The longest of its waits there.
  uint64_t overlap_ns = 0;            // Of all of them, with the wait before it in the chain.
};

// The waker's wait, then that of the waker's waker, for as long as each explains much of the last.
std::vector<ChainLink> chain_behind(const WaitIndex& index, const RankedWait& ranked);

// "logger", "a timer", "the disk's interrupt". Like the sentence, it is safe on a terminal.
std::string waker_text(const WaitIndex& index, const model::Waker& waker);

// "control waited 18.0 ms for a lock in publish_state, until logger released it in flush_log"
std::string cause_sentence(const WaitIndex& index, const RankedWait& ranked);

}  // namespace flame::host::latency
