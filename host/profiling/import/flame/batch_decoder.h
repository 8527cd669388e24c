#pragma once

#include <google/protobuf/arena.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "common/wire/packet.h"
#include "host/profiling/import/flame/address_space_cache.h"
#include "host/profiling/unwind/rule_cache.h"
#include "proto/recording.pb.h"

namespace flame::host::flame_file {

// Of one batch, without its stack copies. Parsed, they can take thirty times as much. An agent's
// batch has 95 KiB and one more record, such as 128 KiB of a binary or 256 KiB of outer frames.
inline constexpr size_t kMaxRecordBytesInBatch = 2 << 20;

// The records of some packets in a row. A sample that could be unwound at once has stack frames in
// place of its registers and stack bytes.
struct DecodedBatches {
  struct Item {
    uint64_t time_ns = 0;
    const wire::Record* record = nullptr;         // Null for an unwound sample, which has the rest.
    const unwind::CodeRegion* regions = nullptr;  // What it was unwound in.
    uint32_t sample_bytes = 0;
    // Its outermost frames are those of the unwound sample before it, and are not stored again.
    uint16_t shared_frames = 0;
    uint16_t own_frames = 0;
  };

  struct Batch {
    uint64_t packet_number = 0;
    uint32_t checksum = 0;
    uint32_t items = 0;
    uint32_t packet_bytes = 0;
    uint32_t unpacked_bytes = 0;
    enum class Fault : uint8_t { kNone, kMalformed, kTooLarge } fault = Fault::kNone;
  };

  size_t memory_bytes() const;  // Roughly.
  void clear();

  std::vector<Batch> batches;
  std::vector<Item> items;
  google::protobuf::Arena arena;  // Holds the records.
  size_t record_bytes = 0;
  uint64_t unpacked_bytes = 0;
  // Of the unwound samples, in order. Serialized, they take a tenth of the room.
  std::string samples;
  std::vector<unwind::UnwoundFrame> frames;
  std::vector<stacks::AddressSpace>
      spaces;  // Keeps the regions that frames point to from changing.
};

// Steps through the unwound samples of a DecodedBatches.
class UnwoundSamples {
 public:
  void restart() { bytes_read_ = frames_read_ = 0; }
  // Takes every item that has no record, in order.
  void step_to(const DecodedBatches& decoded, const DecodedBatches::Item& item);

  const wire::Sample& sample() const { return sample_; }
  std::span<const unwind::UnwoundFrame> frames() const { return frames_; }

 private:
  size_t bytes_read_ = 0;
  size_t frames_read_ = 0;
  wire::Sample sample_;
  std::vector<unwind::UnwoundFrame> frames_;
};

// Decodes a recording's packets in order, and unwinds their samples while the bytes are in the
// CPU's cache, as far as RuleCache can. It changes nothing in the analysis, so several can run
// beside it.
class BatchDecoder {
 public:
  explicit BatchDecoder(AddressSpaceCache& spaces) : spaces_(spaces) {}

  // Adds one batch to `decoded`, which must be empty or that of the last call.
  void decode(const wire::Packet& packet, uint64_t packet_number, DecodedBatches& decoded);
  // The same for a batch that is not compressed.
  void decode(std::string_view batch, uint64_t packet_number, DecodedBatches& decoded);
  // That packet, decompressed.
  std::string_view last_bytes() const { return last_bytes_; }

 private:
  bool read_batch(std::string_view bytes, DecodedBatches& decoded);
  bool read_record(std::string_view bytes, DecodedBatches& decoded);
  bool add_unwound(std::string_view stack, DecodedBatches& decoded);
  const AddressSpaceCache::Entry& guess_space(uint32_t pid, DecodedBatches& decoded);

  AddressSpaceCache& spaces_;
  wire::DataPacketDecoder decompressor_;
  bool is_in_step_ = false;
  std::string_view last_bytes_;
  unwind::RuleCache rules_;
  RecordPosition position_;
  size_t record_bytes_ = 0;  // Of the batch in hand.
  std::unordered_map<uint32_t, AddressSpaceCache::Entry>
      guesses_;          // For the batch in hand, by pid.
  wire::Record record_;  // The one in hand.
  std::vector<unwind::UnwoundFrame> frames_;
  std::vector<unwind::UnwoundFrame> previous_frames_;
};

}  // namespace flame::host::flame_file
