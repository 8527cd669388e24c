#include "host/recording/batch_decoder.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <optional>

namespace flame {
namespace {

using google::protobuf::Arena;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr uint32_t kBaseTimeTag =
    WireFormatLite::MakeTag(wire::Batch::kBaseTimeNsFieldNumber, WireFormatLite::WIRETYPE_VARINT);
constexpr uint32_t bytes_tag(int field) {
  return WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
}

// Stack bytes count for more than they take: a thread that cannot unwind gains little by going on.
constexpr size_t kRawBytesWeight = 4;

CodedInputStream stream_over(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

// `in` is over `all`, and just past a tag.
std::optional<std::string_view> take_bytes(CodedInputStream& in, std::string_view all) {
  int length = 0;
  if (!in.ReadVarintSizeAsInt(&length)) return std::nullopt;
  const int start = in.CurrentPosition();
  return in.Skip(length) ? std::optional(all.substr(start, length)) : std::nullopt;
}

bool merge(std::string_view bytes, google::protobuf::MessageLite& message) {
  CodedInputStream in = stream_over(bytes);
  return bytes.empty() || (message.MergeFromCodedStream(&in) && in.ConsumedEntireMessage());
}

struct Split {
  std::string_view before;
  std::string_view field;
  std::string_view after;
};

// Around the first such field of a message. All of it is `before` if none can be found.
Split split_at(std::string_view message, int field) {
  CodedInputStream in = stream_over(message);
  for (int start = 0; const uint32_t tag = in.ReadTag(); start = in.CurrentPosition()) {
    if (tag != bytes_tag(field)) {
      if (WireFormatLite::SkipField(&in, tag)) continue;
    } else if (const std::optional<std::string_view> bytes = take_bytes(in, message)) {
      return {message.substr(0, start), *bytes, message.substr(in.CurrentPosition())};
    }
    break;
  }
  return {message};
}

// Parses all but a sample's stack, which it returns where it lies. Nothing if it is malformed.
std::optional<std::string_view> parse_but_stack(std::string_view bytes, wire::Record& record) {
  const Split outer = split_at(bytes, wire::Record::kSampleFieldNumber);
  if (outer.field.empty() || !outer.after.empty()) {
    return merge(bytes, record) ? std::optional("") : std::nullopt;
  }
  const Split inner = split_at(outer.field, wire::Sample::kStackFieldNumber);
  const bool is_sound = merge(outer.before, record) &&
                        merge(inner.before, *record.mutable_sample()) &&
                        merge(inner.after, *record.mutable_sample());
  return is_sound ? std::optional(inner.field) : std::nullopt;
}

std::optional<uint32_t> process_remapped_by(const wire::Record& record) {
  if (record.has_mapping()) return record.mapping().pid();
  if (record.thread_name().exec()) return record.thread_name().pid();
  if (record.fork().pid() != record.fork().parent_pid()) return record.fork().pid();
  return std::nullopt;
}

bool is_same_frame(const UnwoundFrame& a, const UnwoundFrame& b) {
  return a.lookup_address == b.lookup_address && a.region == b.region && a.found_by == b.found_by;
}

}  // namespace

void DecodedBatch::step_to(const Item& item, std::vector<UnwoundFrame>& stack) const {
  const auto own = frames.begin() + item.first_own_frame;
  stack.erase(stack.begin(), stack.end() - item.shared_frames);
  stack.insert(stack.begin(), own, own + item.own_frames);
}

std::unique_ptr<DecodedBatch> BatchDecoder::decode(const WireFrame& frame, uint64_t frame_number) {
  const std::optional<std::string_view> bytes = decompressor_.decode(frame);
  if (!bytes) return nullptr;
  last_bytes_ = *bytes;
  position_ = {frame_number, 0};
  auto batch = std::make_unique<DecodedBatch>();
  const bool is_sound = read_batch(*bytes, *batch);
  guesses_.clear();
  previous_frames_.clear();
  if (!is_sound) return nullptr;
  batch->frames.shrink_to_fit();
  batch->memory_bytes += sizeof(DecodedBatch) + batch->arena.SpaceAllocated() +
                         batch->items.capacity() * sizeof(DecodedBatch::Item) +
                         batch->frames.capacity() * sizeof(UnwoundFrame);
  return batch;
}

// A record at a time, since parsing a whole wire::Batch would copy every stack.
bool BatchDecoder::read_batch(std::string_view bytes, DecodedBatch& batch) {
  CodedInputStream in = stream_over(bytes);
  uint64_t time_ns = 0;
  while (const uint32_t tag = in.ReadTag()) {
    if (tag == bytes_tag(wire::Batch::kRecordsFieldNumber)) {
      const std::optional<std::string_view> record = take_bytes(in, bytes);
      if (!record || !read_record(*record, batch)) return false;
      ++position_.second;
    } else if (tag == kBaseTimeTag ? !in.ReadVarint64(&time_ns)
                                   : !WireFormatLite::SkipField(&in, tag)) {
      return false;
    }
  }
  for (DecodedBatch::Item& item : batch.items) {
    item.time_ns = time_ns += item.record->time_delta_ns();
  }
  return in.ConsumedEntireMessage();
}

bool BatchDecoder::read_record(std::string_view bytes, DecodedBatch& batch) {
  auto* record = Arena::CreateMessage<wire::Record>(&batch.arena);
  const std::optional<std::string_view> stack = parse_but_stack(bytes, *record);
  if (!stack) return false;
  if (!stack->empty() && record->sample().stack().empty()) {
    if (add_unwound(*record, *stack, batch)) return true;
    record->mutable_sample()->set_stack(stack->data(), stack->size());
  }
  batch.items.push_back({record});
  batch.memory_bytes += bytes.size() * kRawBytesWeight;
  if (const std::optional<uint32_t> pid = process_remapped_by(*record)) {
    spaces_.note_change(*pid, position_);
    guesses_[*pid] = {};
  }
  return true;
}

const KnownSpaces::Known& BatchDecoder::guess_space(uint32_t pid, DecodedBatch& batch) {
  const auto [guess, is_new] = guesses_.try_emplace(pid);
  if (is_new) {
    guess->second = spaces_.guess(pid, position_);
    batch.spaces.push_back(guess->second.space);
  }
  return guess->second;
}

bool BatchDecoder::add_unwound(wire::Record& record, std::string_view stack, DecodedBatch& batch) {
  const wire::Sample& sample = record.sample();
  if (sample.registers().empty() || sample.has_wait_stack()) return false;

  const auto& [arch, space] = guess_space(sample.pid(), batch);
  if (space.regions().empty() || sample.is_32_bit() != (arch == Arch::kArmv7)) return false;
  const UserState state{sample.register_mask(), sample.registers(), stack};
  if (!rules_.unwind_to_root(arch, state, space.regions(), frames_)) return false;
  if (frames_.front().region == nullptr) return false;

  std::string().swap(*record.mutable_sample()->mutable_registers());
  const auto own_end = std::mismatch(frames_.rbegin(), frames_.rend(), previous_frames_.rbegin(),
                                     previous_frames_.rend(), is_same_frame)
                           .first.base();
  batch.items.push_back({.record = &record,
                         .regions = space.regions().data(),
                         .shared_frames = static_cast<uint32_t>(frames_.end() - own_end),
                         .first_own_frame = static_cast<uint32_t>(batch.frames.size()),
                         .own_frames = static_cast<uint32_t>(own_end - frames_.begin())});
  batch.frames.insert(batch.frames.end(), frames_.begin(), own_end);
  frames_.swap(previous_frames_);
  return true;
}

}  // namespace flame
