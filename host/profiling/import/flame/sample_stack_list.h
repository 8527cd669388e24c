#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "host/profiling/import/flame/analysis_tables.h"

// An analysis that is appended to a recording lists the stack of each sample, packet by packet. A
// packet is known by its checksum, so that damage to one cannot give its stacks to the next.
namespace flame::host::flame_file {

class SampleStackListWriter {
 public:
  explicit SampleStackListWriter(wire::Analysis& analysis) : analysis_(analysis) {}

  void begin_packet(uint32_t checksum) { unlisted_packet_ = checksum; }
  void add(StoredStackId stack);

 private:
  wire::Analysis& analysis_;
  std::optional<uint32_t> unlisted_packet_ = 0;
  StoredStackId newest_ = kNoStoredStack;
};

class SampleStackList {
 public:
  explicit SampleStackList(const wire::Analysis& analysis);

  void begin_packet(uint32_t checksum) { unsought_packet_ = checksum; }
  // Call for every sample. kNoStoredStack for one that is not listed.
  StoredStackId next();

 private:
  struct Packet {
    uint32_t checksum = 0;
    size_t next = 0;  // In stacks_.
    size_t end = 0;
  };

  Packet find(uint32_t checksum);

  std::vector<StoredStackId> stacks_;
  std::vector<Packet> packets_;
  std::unordered_map<uint32_t, std::optional<size_t>> by_checksum_;  // Nothing if two share it.
  size_t next_packet_ = 0;
  std::optional<uint32_t> unsought_packet_;
  Packet in_hand_;
};

}  // namespace flame::host::flame_file
