#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/packet.h"

namespace flame::host::flame_file {

// Packets that could not be read, up to the next restart of the compressor.
struct Gap {
  // What became of their metadata: the records that describe the board and its processes.
  enum class Metadata : uint8_t {
    kKept,     // There were none, or all have copies.
    kUnknown,  // The recording is from an agent that does not count them.
    kLost,
  };

  uint64_t bytes = 0;
  Metadata metadata = Metadata::kKept;
  std::vector<std::string> copies;  // Serialized batches, in order.
};

// Removes the packets that damage has made unreadable, and finds the copies of their metadata. The
// packets after a gap are held until its copies have arrived, or no longer can.
class PacketRecovery {
 public:
  class Sink {
   public:
    virtual ~Sink() = default;
    virtual void on_packet(const wire::Packet& packet) = 0;
    virtual void on_gap(const Gap& gap) = 0;
    // A metadata copy was decompressed to this many bytes.
    virtual void on_metadata_copy(size_t bytes, size_t unpacked_bytes) = 0;
  };

  explicit PacketRecovery(Sink& sink) : sink_(sink) {}

  // Takes every data packet, with the bytes that were skipped before it.
  void add(const wire::Packet& packet, uint64_t skipped_bytes);
  void finish();

 private:
  struct HeldPacket {
    wire::Packet packet;  // Its views are made again from `whole`.
    std::string whole;
  };

  struct HeldGap {
    Gap gap;
    int64_t first = 0;  // It took the metadata packets from this one,
    int64_t end = 0;    // up to this one.
    std::vector<HeldPacket> packets_after;
  };

  void close_gap(const wire::PacketLabel& next);
  void read_metadata_copy(const wire::Packet& packet);
  void pass_on(const wire::Packet& packet);
  void release_first();

  Sink& sink_;
  wire::DataPacketDecoder copy_decoder_;
  std::optional<uint64_t> gap_bytes_;  // While in a gap.
  std::deque<HeldGap> held_;
  std::map<int64_t, std::string> copies_;  // By the number of the metadata packet.
  size_t held_bytes_ = 0;                  // Of held_ and copies_.
  int64_t metadata_count_ = 0;
  int64_t next_copy_ = 0;  // No copy with a lower number is still to come.
};

}  // namespace flame::host::flame_file
