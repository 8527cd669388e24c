#pragma once

// A recording is a sequence of chunks, each of which decodes without the others, so damage costs
// the rest of one chunk. But later samples need the metadata: the records that describe the board
// and its processes. So the packets that hold metadata are counted, and it is written again in a
// metadata copy, a packet between two later chunks.

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "common/wire/packet.h"
#include "common/wire/sample_encoder.h"
#include "proto/recording.pb.h"

namespace flame::wire {

// A metadata copy is a Batch with this field alone, repeated: each is a Batch that copies one
// packet's metadata. To a reader that does not know it, the packet is empty.
inline constexpr int kMetadataCopyField = 15;
// A burst of damage up to this long cannot take both a packet and its copy.
inline constexpr size_t kCopyDistanceBytes = 4096;
inline constexpr uint64_t kMaxChunkNs = 10'000'000'000;

// Whether later records may depend on it.
bool is_metadata(const Record& record);

// Serializing each record as it comes spares a message for each.
class BatchBytes {
 public:
  void append(Record& record, uint64_t time_ns);
  // For a record that is coded apart, from which the next one's time is counted.
  void leave_place(uint64_t time_ns) {
    if (size_ == 0) begin(time_ns);
    previous_time_ns_ = time_ns;
  }
  size_t size() const { return size_; }
  // A serialized wire::Batch, valid until the next append.
  std::string_view take() { return {buffer_.data(), std::exchange(size_, 0)}; }

 private:
  void begin(uint64_t time_ns);

  std::string buffer_;
  size_t size_ = 0;
  uint64_t previous_time_ns_ = 0;
};

// Turns records into data packets.
class RecordEncoder {
 public:
  // With one more record, a batch mostly still fits one of zstd's blocks.
  static constexpr size_t kBatchBytes = 95 << 10;

  // The time of the records that follow. It may end the chunk.
  void set_time(uint64_t time_ns);
  uint64_t time_ns() const { return time_ns_; }
  void append(Record& record);
  // It must be one that can be coded.
  void append(const RawSample& sample);
  void end_batch();
  // Returns the label for packets of another stream that are put in at this point.
  PacketLabel end_chunk();
  // Ends the chunk and writes every metadata copy that is owed, so that a file may begin or end
  // here.
  void cut();

  // The one that the next record joins. A stack from the board must not build on an earlier one's.
  uint64_t chunk() const { return chunk_; }
  size_t packet_bytes() const { return packets_.size(); }
  std::string take_packets() { return std::exchange(packets_, {}); }

 private:
  struct Copy {
    std::string batch;
    uint64_t chunk = 0;
    uint64_t packet_end = 0;  // As written_bytes_ was after its packet.
  };

  enum class Restart { kChunk, kCut, kLast };

  struct Totals {
    uint64_t start_ns = 0;
    size_t records = 0;
    size_t stack_copies = 0;
    size_t packet_bytes = 0;
    size_t copied_bytes = 0;
  };

  void compress_batch();
  void write(std::string_view batch, PacketLabel label, std::string_view coded_samples = {});
  void restart(Restart kind);

  DataPacketEncoder compressor_;
  SampleEncoder samples_;
  size_t sample_record_bytes_ = 0;  // What the batch's coded samples will take as Records.
  size_t records_since_sample_ = 0;
  BatchBytes batch_;
  BatchBytes metadata_;      // Those of batch_.
  std::deque<Copy> copies_;  // In no metadata copy yet.
  std::string packets_;
  Totals of_chunk_;
  uint64_t time_ns_ = 0;
  uint64_t chunk_ = 0;
  uint64_t written_bytes_ = 0;
  uint16_t metadata_count_ = 0;
};

}  // namespace flame::wire
