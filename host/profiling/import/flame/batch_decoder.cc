#include "host/profiling/import/flame/batch_decoder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/wire/protobuf_wire.h"
#include "host/profiling/import/flame/from_wire.h"

namespace flame::host::flame_file {
namespace {

using google::protobuf::Arena;
using google::protobuf::io::CodedInputStream;
using Fault = DecodedBatches::Batch::Fault;

// An empty record, which is two bytes, counts as this many.
constexpr size_t kLeastRecordBytes = 16;

constexpr uint32_t kBaseTimeTag =
    wire::field_tag(wire::Batch::kBaseTimeNsFieldNumber, wire::WireType::kVarint);
constexpr uint32_t kRecordTag =
    wire::field_tag(wire::Batch::kRecordsFieldNumber, wire::WireType::kBytes);

bool merge(std::string_view bytes, google::protobuf::MessageLite& message) {
  CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                      static_cast<int>(bytes.size()));
  return bytes.empty() || (message.MergeFromCodedStream(&in) && in.ConsumedEntireMessage());
}

struct Split {
  std::string_view before;
  std::string_view field;
  std::string_view after;
};

// Around the first such field of a message. All of it is `before` if none can be found.
Split split_at(std::string_view message, int field) {
  wire::FieldReader fields(message);
  for (size_t start = 0; const uint32_t tag = fields.next_tag(); start = fields.position()) {
    if (tag != wire::field_tag(field, wire::WireType::kBytes)) {
      if (fields.skip(tag)) continue;
    } else if (const std::optional<std::string_view> bytes = fields.read_bytes()) {
      return {message.substr(0, start), *bytes, message.substr(fields.position())};
    }
    break;
  }
  return {message};
}

// Record::Clear() would free the sample, and the memory of its fields.
void clear_but_keep_sample(wire::Record& record) {
  wire::Sample* sample = record.release_sample();
  record.Clear();
  record.set_allocated_sample(sample);
  record.mutable_sample()->Clear();
}

// Parses all but a sample's stack, which it returns where it lies. Nothing if it is malformed.
std::optional<std::string_view> parse_but_stack(std::string_view bytes, wire::Record& record) {
  const Split outer = split_at(bytes, wire::Record::kSampleFieldNumber);
  if (outer.field.empty() || !outer.after.empty()) {
    record.Clear();
    return merge(bytes, record) ? std::optional("") : std::nullopt;
  }
  clear_but_keep_sample(record);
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

bool is_same_frame(const unwind::UnwoundFrame& a, const unwind::UnwoundFrame& b) {
  return a.lookup_address == b.lookup_address && a.region == b.region && a.found_by == b.found_by;
}

}  // namespace

size_t DecodedBatches::memory_bytes() const {
  return batches.size() * sizeof(Batch) + items.size() * sizeof(Item) + record_bytes +
         samples.size() + frames.size() * sizeof(unwind::UnwoundFrame) +
         spaces.size() * sizeof(stacks::AddressSpace);
}

void DecodedBatches::clear() {
  batches.clear();
  items.clear();
  if (std::exchange(record_bytes, 0) > 0) arena.Reset();
  unpacked_bytes = 0;
  samples.clear();
  frames.clear();
  spaces.clear();
}

void UnwoundSamples::step_to(const DecodedBatches& decoded, const DecodedBatches::Item& item) {
  sample_.ParseFromArray(decoded.samples.data() + bytes_read_, static_cast<int>(item.sample_bytes));
  bytes_read_ += item.sample_bytes;
  const unwind::UnwoundFrame* own = decoded.frames.data() + frames_read_;
  frames_read_ += item.own_frames;
  frames_.erase(frames_.begin(), frames_.end() - item.shared_frames);
  frames_.insert(frames_.begin(), own, own + item.own_frames);
}

void BatchDecoder::decode(const wire::Packet& packet, uint64_t packet_number,
                          DecodedBatches& decoded) {
  const std::optional<std::string_view> bytes = decompressor_.decode(packet);
  decode(bytes.value_or(""), packet_number, decoded);
  DecodedBatches::Batch& batch = decoded.batches.back();
  batch.checksum = packet.checksum;
  batch.packet_bytes = packet.whole.size();
  if (!bytes) batch.fault = Fault::kMalformed;
  // Finding out may have cost this much. The rest of the chunk is not even tried.
  const bool was_tried = std::exchange(is_in_step_, bytes.has_value()) || packet.restarts_stream;
  if (!bytes && was_tried) batch.unpacked_bytes = wire::kMaxMessageBytes;
  decoded.unpacked_bytes += batch.unpacked_bytes;
}

void BatchDecoder::decode(std::string_view batch, uint64_t packet_number, DecodedBatches& decoded) {
  if (decoded.batches.empty()) previous_frames_.clear();
  const size_t items = decoded.items.size();
  const size_t sample_bytes = decoded.samples.size();
  const size_t frames = decoded.frames.size();
  last_bytes_ = batch;
  position_ = {packet_number, 0};
  record_bytes_ = 0;
  const bool is_sound = read_batch(batch, decoded);
  guesses_.clear();
  DecodedBatches::Batch& added = decoded.batches.emplace_back();
  added.packet_number = packet_number;
  added.unpacked_bytes = batch.size();
  if (is_sound) {
    added.items = decoded.items.size() - items;
    return;
  }
  added.fault = record_bytes_ > kMaxRecordBytesInBatch ? Fault::kTooLarge : Fault::kMalformed;
  decoded.items.resize(items);
  decoded.samples.resize(sample_bytes);
  decoded.frames.resize(frames);
  previous_frames_.clear();
}

// A record at a time, since parsing a whole wire::Batch would copy every stack.
bool BatchDecoder::read_batch(std::string_view bytes, DecodedBatches& decoded) {
  wire::FieldReader fields(bytes);
  const size_t first_item = decoded.items.size();
  uint64_t time_ns = 0;
  while (const uint32_t tag = fields.next_tag()) {
    if (tag == kRecordTag) {
      const std::optional<std::string_view> record = fields.read_bytes();
      if (!record || !read_record(*record, decoded)) return false;
      ++position_.second;
    } else if (tag == kBaseTimeTag ? !fields.read_varint(time_ns) : !fields.skip(tag)) {
      return false;
    }
  }
  for (DecodedBatches::Item& item : std::span(decoded.items).subspan(first_item)) {
    item.time_ns = time_ns += item.time_ns;  // It was the record's delta.
  }
  return fields.reached_end();
}

bool BatchDecoder::read_record(std::string_view bytes, DecodedBatches& decoded) {
  record_bytes_ += kLeastRecordBytes + bytes.size();
  if (record_bytes_ > kMaxRecordBytesInBatch) return false;
  const std::optional<std::string_view> stack = parse_but_stack(bytes, record_);
  if (!stack) return false;
  record_bytes_ -= stack->size();
  const bool lacks_stack = !stack->empty() && record_.sample().stack().empty();
  if (lacks_stack && add_unwound(*stack, decoded)) return true;

  auto* record = Arena::CreateMessage<wire::Record>(&decoded.arena);
  *record = record_;
  if (lacks_stack) record->mutable_sample()->set_stack(stack->data(), stack->size());
  decoded.items.push_back({static_cast<uint64_t>(record->time_delta_ns()), record});
  decoded.record_bytes += sizeof(wire::Record) + sizeof(wire::Sample) + bytes.size();
  if (const std::optional<uint32_t> pid = process_remapped_by(*record)) {
    spaces_.note_change(*pid, position_);
    guesses_[*pid] = {};
  }
  return true;
}

const AddressSpaceCache::Entry& BatchDecoder::guess_space(uint32_t pid, DecodedBatches& decoded) {
  const auto [guess, is_new] = guesses_.try_emplace(pid);
  if (is_new) {
    guess->second = spaces_.guess(pid, position_);
    decoded.spaces.push_back(guess->second.space);
  }
  return guess->second;
}

bool BatchDecoder::add_unwound(std::string_view stack, DecodedBatches& decoded) {
  wire::Sample& sample = *record_.mutable_sample();
  if (sample.registers().empty() || sample.has_wait_stack()) return false;

  const auto& [arch, space] = guess_space(sample.pid(), decoded);
  if (space.regions().empty() || sample.is_32_bit() != arch::arch_info(arch).is_32_bit())
    return false;
  const std::vector<unwind::StackPiece> outer = outer_stack_of(sample);
  const unwind::UserState state{sample.register_mask(), sample.registers(), stack, outer,
                                sample.vector_bytes()};
  if (!rules_.unwind_to_root(arch, state, space.regions(), frames_)) return false;
  if (frames_.front().region == nullptr) return false;

  sample.clear_registers();
  sample.clear_outer_stack();
  const size_t bytes_before = decoded.samples.size();
  sample.AppendToString(&decoded.samples);
  const auto own_end = std::mismatch(frames_.rbegin(), frames_.rend(), previous_frames_.rbegin(),
                                     previous_frames_.rend(), is_same_frame)
                           .first.base();
  decoded.items.push_back(
      {.time_ns = static_cast<uint64_t>(record_.time_delta_ns()),
       .regions = space.regions().identity(),
       .sample_bytes = static_cast<uint32_t>(decoded.samples.size() - bytes_before),
       .shared_frames = static_cast<uint16_t>(frames_.end() - own_end),
       .own_frames = static_cast<uint16_t>(own_end - frames_.begin())});
  decoded.frames.insert(decoded.frames.end(), frames_.begin(), own_end);
  frames_.swap(previous_frames_);
  return true;
}

}  // namespace flame::host::flame_file
