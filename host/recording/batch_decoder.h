#pragma once

#include <google/protobuf/arena.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "host/recording/known_spaces.h"
#include "host/unwind/known_rules.h"
#include "proto/framing.h"
#include "proto/recording.pb.h"

namespace flame {

// The records of one frame. A sample that could be unwound at once has frames in place of its
// registers and stack bytes.
struct DecodedBatch {
  struct Item {
    const wire::Record* record = nullptr;
    uint64_t time_ns = 0;
    const CodeRegion* regions = nullptr;  // What it was unwound in; null if it was not.
    // Its outermost frames are those of the unwound sample before it, and are not stored again.
    uint32_t shared_frames = 0;
    uint32_t first_own_frame = 0;
    uint32_t own_frames = 0;
  };

  // Turns the frames of the unwound sample before `item` into those of `item`.
  void step_to(const Item& item, std::vector<UnwoundFrame>& stack) const;

  google::protobuf::Arena arena;  // Holds the records.
  std::vector<Item> items;
  std::vector<UnwoundFrame> frames;
  std::vector<AddressSpace> spaces;  // Keeps the regions that frames point to from changing.
  size_t memory_bytes = 0;           // Roughly.
};

// Decodes a recording's frames in order, and unwinds their samples while the bytes are in the
// processor's cache, as far as that needs no new rule. It changes nothing in the analysis, so
// several can run beside it.
class BatchDecoder {
 public:
  explicit BatchDecoder(KnownSpaces& spaces) : spaces_(spaces) {}

  // Null if the frame is damaged, or follows damage.
  std::unique_ptr<DecodedBatch> decode(const WireFrame& frame, uint64_t frame_number);
  // That frame, decompressed.
  std::string_view last_bytes() const { return last_bytes_; }

 private:
  bool read_batch(std::string_view bytes, DecodedBatch& batch);
  bool read_record(std::string_view bytes, DecodedBatch& batch);
  bool add_unwound(wire::Record& record, std::string_view stack, DecodedBatch& batch);
  const KnownSpaces::Known& guess_space(uint32_t pid, DecodedBatch& batch);

  KnownSpaces& spaces_;
  DataFrameDecoder decompressor_;
  std::string_view last_bytes_;
  KnownRules rules_;
  RecordPosition position_;
  std::unordered_map<uint32_t, KnownSpaces::Known> guesses_;  // For the batch in hand, by pid.
  std::vector<UnwoundFrame> frames_;
  std::vector<UnwoundFrame> previous_frames_;
};

}  // namespace flame
