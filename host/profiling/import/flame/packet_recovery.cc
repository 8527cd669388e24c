#include "host/profiling/import/flame/packet_recovery.h"

#include <utility>

#include "common/wire/protobuf_wire.h"
#include "common/wire/record_encoder.h"

namespace flame::host::flame_file {
namespace {

using Role = wire::PacketLabel::Role;

// A copy comes within two chunks, unless embedded binaries lie between.
constexpr size_t kMaxHeldBytes = 64 << 20;
constexpr size_t kHoldingBytes = 128;  // What holding anything costs besides its bytes.
// Labels count in 16 bits.
constexpr int64_t kMaxCopiesInPacket = 1 << 15;

}  // namespace

void PacketRecovery::add(const wire::Packet& packet, uint64_t skipped_bytes) {
  if (skipped_bytes > 0) gap_bytes_ = gap_bytes_.value_or(0) + skipped_bytes;
  if (packet.label.role == Role::kMetadataCopy) {
    if (gap_bytes_ || !held_.empty()) read_metadata_copy(packet);
  } else if (gap_bytes_ && !packet.restarts_stream) {
    *gap_bytes_ += packet.whole.size();
  } else {
    if (gap_bytes_) close_gap(packet.label);
    if (packet.label.role == Role::kMetadata) ++metadata_count_;
    pass_on(packet);
  }
  const auto is_settled = [this](const HeldGap& held) {
    return held.first == held.end || held.end <= next_copy_ || held_bytes_ > kMaxHeldBytes;
  };
  while (!held_.empty() && is_settled(held_.front())) release_first();
}

void PacketRecovery::finish() {
  // Its copies, if any came, are of no use to a sample.
  if (gap_bytes_) close_gap({Role::kPlain, static_cast<uint16_t>(metadata_count_)});
  while (!held_.empty()) release_first();
}

void PacketRecovery::close_gap(const wire::PacketLabel& next) {
  HeldGap& held = held_.emplace_back();
  held_bytes_ += kHoldingBytes;
  held.gap.bytes = *std::exchange(gap_bytes_, std::nullopt);
  held.first = metadata_count_;
  if (next.role == Role::kUnlabelled) {
    held.gap.metadata = Gap::Metadata::kUnknown;
  } else {
    metadata_count_ += static_cast<uint16_t>(next.metadata_count - metadata_count_);
  }
  held.end = metadata_count_;
}

void PacketRecovery::read_metadata_copy(const wire::Packet& packet) {
  const std::string_view bytes = copy_decoder_.decode(packet).value_or("");
  sink_.on_metadata_copy(packet.whole.size(),
                         bytes.empty() ? wire::kMaxMessageBytes : bytes.size());
  const int64_t first =
      metadata_count_ + static_cast<int16_t>(packet.label.metadata_count - metadata_count_);
  const int64_t first_wanted = held_.empty() ? metadata_count_ : held_.front().first;
  wire::FieldReader fields(bytes);
  for (next_copy_ = first; next_copy_ < first + kMaxCopiesInPacket; ++next_copy_) {
    if (fields.next_tag() != wire::field_tag(wire::kMetadataCopyField, wire::WireType::kBytes))
      break;
    const std::optional<std::string_view> copy = fields.read_bytes();
    if (!copy) break;
    const bool is_kept = next_copy_ >= first_wanted && held_bytes_ <= kMaxHeldBytes &&
                         copies_.try_emplace(next_copy_, *copy).second;
    if (is_kept) held_bytes_ += copy->size() + kHoldingBytes;
  }
}

void PacketRecovery::pass_on(const wire::Packet& packet) {
  if (held_.empty()) return sink_.on_packet(packet);
  held_.back().packets_after.push_back({packet, std::string(packet.whole)});
  held_bytes_ += packet.whole.size() + kHoldingBytes;
}

void PacketRecovery::release_first() {
  HeldGap held = std::move(held_.front());
  held_.pop_front();
  held_bytes_ -= kHoldingBytes;
  while (!copies_.empty() && copies_.begin()->first < held.end) {
    auto copy = copies_.extract(copies_.begin());
    held_bytes_ -= copy.mapped().size() + kHoldingBytes;
    if (copy.key() >= held.first) held.gap.copies.push_back(std::move(copy.mapped()));
  }
  if (std::ssize(held.gap.copies) < held.end - held.first) {
    held.gap.metadata = Gap::Metadata::kLost;
  }
  sink_.on_gap(held.gap);
  for (auto& [packet, whole] : held.packets_after) {
    held_bytes_ -= whole.size() + kHoldingBytes;
    packet.whole = whole;
    packet.payload = packet.whole.substr(whole.size() - packet.payload.size());
    sink_.on_packet(packet);
  }
}

}  // namespace flame::host::flame_file
