#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "agent/record/flight/folded_metadata.h"

namespace flame::agent::flight {

// The recent part of a recording, as slices of its own packets, and what the metadata before them
// amounts to. A slice runs from one cut of the writer to the next, so a file can begin with any.
class KeptPast {
 public:
  struct Bytes {
    uint64_t of_packets = 0;
    uint64_t in_memory = 0;

    bool exceeds(const Bytes& limit, uint64_t divisor = 1) const {
      return of_packets > limit.of_packets / divisor || in_memory > limit.in_memory / divisor;
    }
  };
  struct Slice {
    uint64_t start_ns = 0;
    std::vector<std::string> packets;
    std::string metadata;  // A wire::Batch. It is in the packets too, which the agent cannot read.
    BinaryIds binaries;    // Those that it maps.
    Bytes bytes;
  };

  // The newest slice is the one that is being added to. There is none before the first call.
  void begin_slice(uint64_t time_ns);
  void add_packets(std::string packets);
  void add_metadata(const wire::Record& record);
  // There must be another. Its metadata is kept.
  void drop_oldest();

  const std::deque<Slice>& slices() const { return slices_; }
  const Bytes& bytes() const { return bytes_; }
  // Gives the records that must precede the oldest slice.
  void describe_start(const std::function<void(wire::Record&)>& write) const;
  // If many binaries have fallen out of use, forgets them, and gives `keep_only` the rest.
  void forget_unused_binaries(const std::function<void(const BinaryIds&)>& keep_only);

 private:
  void count(uint64_t packet_bytes, uint64_t other_bytes);
  BinaryIds needed_binaries() const;

  std::deque<Slice> slices_;
  Bytes bytes_;
  FoldedMetadata earlier_;
  size_t binaries_in_use_ = 0;  // When they were last counted.
};

}  // namespace flame::agent::flight
