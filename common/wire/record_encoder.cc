#include "common/wire/record_encoder.h"

#include <algorithm>
#include <array>

#include "common/wire/protobuf_wire.h"

namespace flame::wire {
namespace {

using google::protobuf::io::CodedOutputStream;

constexpr size_t kMostPrefixBytes = 32;

// After a restart, stack copies and their addresses are learned again, which this many make up for.
// It costs stacks from the board their whole tree, so those keep to kMaxChunkNs.
constexpr size_t kCopiesInShortChunk = 1000;
constexpr uint64_t kShortChunkNs = 2'000'000'000;
// Bounds the memory of the copies in a storm of forks.
constexpr size_t kMaxCopiedBytes = 128 << 10;

uint8_t* write_prefix(int field, size_t bytes, uint8_t* at) {
  *at++ = field_tag(field, WireType::kBytes);
  return CodedOutputStream::WriteVarint32ToArray(bytes, at);
}

}  // namespace

bool is_metadata(const Record& record) {
  return !record.has_sample() && !record.has_off_cpu() && !record.has_spans() &&
         !record.has_heap_changes() && !record.has_process_memory() &&
         !record.has_track_readings() && !record.has_lost() && !record.has_end();
}

void BatchBytes::begin(uint64_t time_ns) {
  previous_time_ns_ = time_ns;
  buffer_.resize(std::max(buffer_.size(), kMostPrefixBytes));
  auto* const start = reinterpret_cast<uint8_t*>(buffer_.data());
  *start = field_tag(Batch::kBaseTimeNsFieldNumber, WireType::kVarint);
  size_ = CodedOutputStream::WriteVarint64ToArray(time_ns, start + 1) - start;
}

void BatchBytes::append(Record& record, uint64_t time_ns) {
  if (size_ == 0) begin(time_ns);
  record.set_time_delta_ns(static_cast<int64_t>(time_ns - previous_time_ns_));
  previous_time_ns_ = time_ns;
  const size_t bytes = record.ByteSizeLong();
  buffer_.resize(std::max(buffer_.size(), size_ + kMostPrefixBytes + bytes));

  auto* const start = reinterpret_cast<uint8_t*>(buffer_.data());
  uint8_t* at = write_prefix(Batch::kRecordsFieldNumber, bytes, start + size_);
  size_ = record.SerializeWithCachedSizesToArray(at) - start;
}

void RecordEncoder::set_time(uint64_t time_ns) {
  time_ns_ = time_ns;
  const bool is_short = of_chunk_.stack_copies >= kCopiesInShortChunk;
  if (time_ns >= of_chunk_.start_ns + (is_short ? kShortChunkNs : kMaxChunkNs)) end_chunk();
}

void RecordEncoder::append(Record& record) {
  if (record.has_end()) {  // Alone, so that damage is not mistaken for a truncated recording.
    compress_batch();
    restart(Restart::kLast);
  }
  if (of_chunk_.records++ == 0) of_chunk_.start_ns = time_ns_;
  if (record.has_sample() && !record.sample().registers().empty()) ++of_chunk_.stack_copies;
  if (is_metadata(record)) metadata_.append(record, time_ns_);
  batch_.append(record, time_ns_);
  ++records_since_sample_;
  if (batch_.size() + samples_.size() >= kBatchBytes) end_batch();
}

void RecordEncoder::append(const RawSample& sample) {
  if (of_chunk_.records++ == 0) of_chunk_.start_ns = time_ns_;
  ++of_chunk_.stack_copies;
  batch_.leave_place(time_ns_);
  samples_.add(sample, time_ns_, std::exchange(records_since_sample_, 0));
  const size_t record_bytes = sample.record_bytes();
  sample_record_bytes_ += record_bytes;
  const bool fits_another = sample_record_bytes_ + record_bytes <= SampleEncoder::kMaxRecordBytes;
  if (!fits_another || batch_.size() + samples_.size() >= kBatchBytes) end_batch();
}

void RecordEncoder::end_batch() {
  compress_batch();
  if (of_chunk_.packet_bytes >= kMaxChunkBytes || of_chunk_.copied_bytes >= kMaxCopiedBytes) {
    end_chunk();
  }
}

PacketLabel RecordEncoder::end_chunk() {
  compress_batch();
  if (of_chunk_.records > 0) restart(Restart::kChunk);
  return {PacketLabel::Role::kPlain, metadata_count_};
}

void RecordEncoder::cut() {
  compress_batch();
  if (of_chunk_.records > 0 || !copies_.empty()) restart(Restart::kCut);
}

void RecordEncoder::compress_batch() {
  if (batch_.size() == 0) return;
  sample_record_bytes_ = records_since_sample_ = 0;
  if (metadata_.size() == 0)
    return write(batch_.take(), {PacketLabel::Role::kPlain, metadata_count_}, samples_.take());
  write(batch_.take(), {PacketLabel::Role::kMetadata, metadata_count_++}, samples_.take());
  of_chunk_.copied_bytes += metadata_.size();
  copies_.push_back({std::string(metadata_.take()), chunk_, written_bytes_});
}

void RecordEncoder::write(std::string_view batch, PacketLabel label,
                          std::string_view coded_samples) {
  const std::string packet = compressor_.encode(batch, label, coded_samples);
  packets_ += packet;
  of_chunk_.packet_bytes += packet.size();
  written_bytes_ += packet.size();
}

void RecordEncoder::restart(Restart kind) {
  // No sample follows damage to the last chunk, so that needs no copies.
  const auto is_due = [&](const Copy& copy) {
    if (kind == Restart::kLast) return copy.chunk < chunk_;
    return kind == Restart::kCut || copy.packet_end + kCopyDistanceBytes <= written_bytes_;
  };
  const auto first = static_cast<uint16_t>(metadata_count_ - copies_.size());
  std::string copies;
  for (; !copies_.empty() && is_due(copies_.front()); copies_.pop_front()) {
    std::array<uint8_t, kMostPrefixBytes> prefix{};
    const uint8_t* end =
        write_prefix(kMetadataCopyField, copies_.front().batch.size(), prefix.data());
    copies.append(reinterpret_cast<const char*>(prefix.data()), end - prefix.data());
    copies += copies_.front().batch;
  }
  compressor_.restart();
  if (!copies.empty()) write(copies, {PacketLabel::Role::kMetadataCopy, first});
  compressor_.restart();
  samples_.restart();
  of_chunk_ = {};
  ++chunk_;
}

}  // namespace flame::wire
