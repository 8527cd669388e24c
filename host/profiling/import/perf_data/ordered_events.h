#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "host/profiling/import/perf_data/records.h"

namespace flame::host::perf_data {

// perf writes each CPU's records in turn, so a sample can precede the mapping that it needs.
// A record is in its place once a whole round has passed since one as late was seen.
class OrderedEvents {
 public:
  using Deliver = std::function<void(const RawRecord&, SampleId)>;

  explicit OrderedEvents(Deliver deliver) : deliver_(std::move(deliver)) {}

  void add(const RawRecord& record, SampleId sample_id) {
    if (sample_id.time_ns == 0) return deliver_(record, sample_id);
    held_.emplace(sample_id.time_ns,
                  Held{record.type, record.misc, sample_id.event, std::string(record.body)});
    held_bytes_ += record.body.size() + kOverheadBytes;
    latest_ns_ = std::max(latest_ns_, sample_id.time_ns);
    while (held_bytes_ > kMaxHeldBytes) deliver_first();
  }

  void finish_round() { deliver_through(std::exchange(last_round_ns_, latest_ns_)); }
  void finish() { deliver_through(UINT64_MAX); }

 private:
  // For a file with huge rounds, or none.
  static constexpr size_t kMaxHeldBytes = 128 << 20;
  static constexpr size_t kOverheadBytes = 128;

  struct Held {
    uint32_t type;
    uint16_t misc;
    uint32_t event;
    std::string body;
  };

  void deliver_through(uint64_t time_ns) {
    while (!held_.empty() && held_.begin()->first <= time_ns) deliver_first();
  }

  void deliver_first() {
    const auto node = held_.extract(held_.begin());
    const Held& held = node.mapped();
    held_bytes_ -= held.body.size() + kOverheadBytes;
    deliver_({held.type, held.misc, held.body}, {held.event, node.key()});
  }

  Deliver deliver_;
  std::multimap<uint64_t, Held> held_;  // Equal times keep the file's order.
  size_t held_bytes_ = 0;
  uint64_t latest_ns_ = 0;
  uint64_t last_round_ns_ = 0;
};

}  // namespace flame::host::perf_data
