#include "agent/record/flight/kept_past.h"

#include <array>

#include "agent/os/gone_processes.h"
#include "agent/os/system.h"
#include "common/wire/protobuf_wire.h"

namespace flame::agent::flight {
namespace {

// What a container and the allocator add to a string or an element of a set.
constexpr uint64_t kHoldingBytes = 64;
constexpr size_t kMostUnusedBinaries = 64;

}  // namespace

void KeptPast::begin_slice(uint64_t time_ns) {
  if (!slices_.empty()) slices_.back().metadata.shrink_to_fit();
  slices_.push_back({time_ns});
  count(0, sizeof(Slice));
}

void KeptPast::count(uint64_t packet_bytes, uint64_t other_bytes) {
  for (Bytes* bytes : {&bytes_, &slices_.back().bytes}) {
    bytes->of_packets += packet_bytes;
    bytes->in_memory += packet_bytes + other_bytes;
  }
}

void KeptPast::add_packets(std::string packets) {
  packets.shrink_to_fit();
  count(packets.size(), kHoldingBytes);
  slices_.back().packets.push_back(std::move(packets));
}

void KeptPast::add_metadata(const wire::Record& record) {
  Slice& slice = slices_.back();
  const size_t bytes_before = slice.metadata.size();
  std::array<uint8_t, 8> prefix{
      wire::field_tag(wire::Batch::kRecordsFieldNumber, wire::WireType::kBytes)};
  const uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint32ToArray(
      record.ByteSizeLong(), prefix.data() + 1);
  slice.metadata.append(reinterpret_cast<const char*>(prefix.data()), end - prefix.data());
  record.AppendToString(&slice.metadata);
  const bool is_new_binary =
      record.has_mapping() && slice.binaries.insert(record.mapping().binary_id()).second;
  count(0, slice.metadata.size() - bytes_before + (is_new_binary ? kHoldingBytes : 0));
}

void KeptPast::drop_oldest() {
  const Slice& oldest = slices_.front();
  const uint64_t end_ns = slices_[1].start_ns;
  wire::Record record;
  for (wire::FieldReader fields(oldest.metadata); fields.next_tag() != 0;) {
    const std::string_view bytes = fields.read_bytes().value_or("");
    if (record.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      earlier_.apply(record, end_ns);
    }
  }
  earlier_.forget_exited(end_ns, os::now_ns(), os::process_is_gone);
  bytes_.of_packets -= oldest.bytes.of_packets;
  bytes_.in_memory -= oldest.bytes.in_memory;
  slices_.pop_front();
}

BinaryIds KeptPast::needed_binaries() const {
  BinaryIds ids = earlier_.mapped_binaries();
  for (const Slice& slice : slices_) ids.insert(slice.binaries.begin(), slice.binaries.end());
  return ids;
}

void KeptPast::describe_start(const std::function<void(wire::Record&)>& write) const {
  earlier_.describe(needed_binaries(), write);
}

void KeptPast::forget_unused_binaries(const std::function<void(const BinaryIds&)>& keep_only) {
  if (earlier_.binary_count() <= binaries_in_use_ + kMostUnusedBinaries) return;
  BinaryIds needed = needed_binaries();
  earlier_.forget_binaries_but(needed);
  binaries_in_use_ = earlier_.binary_count();
  keep_only(needed);
}

}  // namespace flame::agent::flight
