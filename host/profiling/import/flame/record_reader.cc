#include "host/profiling/import/flame/record_reader.h"

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "proto/cache_mark.pb.h"

namespace flame::host::flame_file {
namespace {

// Naming stacks is left to the calling thread, which could not keep up with more.
constexpr size_t kMaxThreads = 16;
// A chunk is held whole, and each of its packets costs more than its bytes.
constexpr uint64_t kMaxHeldChunkBytes = 64 * wire::kMaxChunkBytes;
constexpr uint64_t kHeldPacketBytes = 128;

using Fault = DecodedBatches::Batch::Fault;

}  // namespace

RecordReader::RecordReader(std::string source, Handler& handler)
    : splitter_(std::move(source)), handler_(handler) {}

void RecordReader::use_cores(size_t cores) {
  threads_ = cores > 1 ? std::min(cores, kMaxThreads) : 0;
}

void RecordReader::feed(std::string_view bytes) {
  splitter_.feed_recording(bytes);
  read_packets();
}

void RecordReader::finish() {
  splitter_.finish();
  read_packets();
  recovery_.finish();
  catch_up();
}

void RecordReader::read_packets() {
  while (const std::optional<wire::Packet> packet = splitter_.next()) {
    if (packet->kind == wire::PacketKind::kBench) {
      catch_up();  // An earlier fault comes first.
      throw base::Error(splitter_.source() +
                        " holds benchmark results, not a recording; flamehost compare reads it");
    }
    if (wire::CacheMark mark;
        !std::exchange(has_packets_, true) && packet->kind == wire::PacketKind::kControl &&
        splitter_.skipped_bytes() == 0 && mark.ParseFromString(std::string(packet->payload))) {
      handler_.on_cache_mark(mark.board_id());
    }
    if (packet->kind != wire::PacketKind::kData) continue;
    const uint64_t skipped_bytes = splitter_.skipped_bytes();
    recovery_.add(*packet, skipped_bytes - std::exchange(skipped_bytes_seen_, skipped_bytes));
  }
}

void RecordReader::on_packet(const wire::Packet& packet) {
  if (packet.restarts_stream) chunk_bytes_ = 0;
  chunk_bytes_ += packet.whole.size() + kHeldPacketBytes;
  if (chunk_bytes_ > kMaxHeldChunkBytes) {
    catch_up();
    throw base::Error(splitter_.source() + " exceeds the limit of " +
                      std::to_string(kMaxHeldChunkBytes) +
                      " bytes between restarts of its compressor; record again");
  }
  threads_ == 0 ? read_now(packet) : read_later(packet);
  ++packets_read_;
}

void RecordReader::on_gap(const Gap& gap) {
  catch_up();
  damaged_bytes_ += gap.bytes;
  handler_.begin_gap();
  Gap::Metadata metadata = gap.metadata;
  for (const std::string& copy : gap.copies) {
    decoded_.clear();
    decoder_.decode(copy, packets_read_++, decoded_);
    const DecodedBatches::Batch& batch = decoded_.batches.front();
    check_batch(batch);
    if (batch.fault != Fault::kNone) metadata = Gap::Metadata::kLost;
    unwound_.restart();
    apply_batch(decoded_, decoded_.items, 0, [&](uint64_t) { return std::string_view(copy); });
  }
  handler_.end_gap(metadata);
}

void RecordReader::on_metadata_copy(size_t bytes, size_t unpacked_bytes) {
  handler_.on_packet(bytes, unpacked_bytes);
}

void RecordReader::check_batch(const DecodedBatches::Batch& batch) const {
  if (batch.fault == Fault::kTooLarge) {
    throw base::Error(splitter_.source() + " exceeds the limit of " +
                      std::to_string(kMaxRecordBytesInBatch) +
                      " bytes of records in a packet; record again");
  }
}

void RecordReader::read_now(const wire::Packet& packet) {
  decoded_.clear();
  decoder_.decode(packet, packets_read_, decoded_);
  apply(decoded_, [this](uint64_t) { return decoder_.last_bytes(); });
}

void RecordReader::read_later(const wire::Packet& packet) {
  if (packet.restarts_stream) start_gathered();
  if (!gathered_) gathered_ = std::make_unique<Chunk>(packets_read_);
  gathered_->add(packet);
}

void RecordReader::start_gathered() {
  if (!gathered_) return;
  if (started_.size() == threads_) apply_oldest();
  started_.emplace_back(std::move(gathered_))->start(spaces_);
}

void RecordReader::apply_oldest() {
  Chunk& chunk = *started_.front();
  while (const auto piece = chunk.take()) {
    apply(*piece, [&](uint64_t packet_number) { return chunk.reread(packet_number); });
  }
  started_.pop_front();
}

void RecordReader::catch_up() {
  start_gathered();
  while (!started_.empty()) apply_oldest();
}

void RecordReader::apply(const DecodedBatches& decoded, const Reread& reread) {
  unwound_.restart();
  std::span items(decoded.items);
  for (const DecodedBatches::Batch& batch : decoded.batches) {
    handler_.on_packet(batch.packet_bytes, batch.unpacked_bytes);
    check_batch(batch);
    if (batch.fault != Fault::kNone) {
      damaged_bytes_ += batch.packet_bytes;
      handler_.begin_gap();
      handler_.end_gap(Gap::Metadata::kUnknown);
    }
    handler_.begin_records(batch.checksum);
    spaces_.advance_to({batch.packet_number, 0});
    apply_batch(decoded, items.first(batch.items), batch.packet_number, reread);
    items = items.subspan(batch.items);
  }
}

void RecordReader::apply_batch(const DecodedBatches& decoded,
                               std::span<const DecodedBatches::Item> items, uint64_t packet_number,
                               const Reread& reread) {
  std::optional<wire::Batch> whole;  // Only after a wrong guess.
  for (uint32_t index = 0; index < items.size(); ++index) {
    const DecodedBatches::Item& item = items[index];
    const wire::Record* record = item.record;
    if (record == nullptr) {
      unwound_.step_to(decoded, item);
      const stacks::AddressSpace* space = handler_.space_for(unwound_.sample());
      if (space != nullptr && space->regions().identity() == item.regions) {
        handler_.apply_unwound(unwound_.sample(), item.time_ns, unwound_.frames());
        continue;
      }
      if (!whole) whole = parse_again(reread(packet_number));
      record = &whole->records(static_cast<int>(index));
    }
    const wire::Sample& sample = record->sample();
    const stacks::AddressSpace* space = record->has_sample() ? handler_.space_for(sample) : nullptr;
    if (space != nullptr)
      spaces_.set(sample.pid(), {packet_number, index}, {handler_.arch(), *space});
    handler_.apply(*record, item.time_ns);
  }
}

wire::Batch RecordReader::parse_again(std::string_view bytes) const {
  wire::Batch batch;
  if (!batch.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw base::Error(splitter_.source() +
                      " has a malformed packet with a valid checksum; record again");
  }
  return batch;
}

}  // namespace flame::host::flame_file
