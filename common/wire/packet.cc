#include "common/wire/packet.h"

#include <zstd.h>

#include <algorithm>
#include <bit>
#include <boost/crc.hpp>
#include <cstring>
#include <utility>

#include "common/base/byte_reader.h"
#include "common/base/error.h"

#ifdef FLAME_HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif

namespace flame::wire {
namespace {

static_assert(std::endian::native == std::endian::little,
              "headers are copied in native byte order");

constexpr std::string_view kMarker = "\xF1\x4A\x9E\x7D";
constexpr uint8_t kRestartsStream = 1;
constexpr int kRoleShift = 1;
constexpr uint8_t kRoleMask = 3;
constexpr uint8_t kHasCodedSamples = 8;
using CodedLength = uint32_t;

constexpr int kWindowLog = 18;
constexpr int kMaxWindowLog = 23;
constexpr int kCompressionLevel = 1;
constexpr size_t kMaxBytesCheckedInVain = 4 * kMaxMessageBytes;

struct PacketHeader {
  char marker[4];
  PacketKind kind;
  uint8_t flags;
  uint16_t metadata_count;
  uint32_t payload_bytes;
  uint32_t crc;  // Of the fields before it, then the payload.
};
static_assert(sizeof(PacketHeader) == 16);

uint32_t checksum(const PacketHeader& header, std::string_view payload) {
#ifdef FLAME_HAVE_LIBDEFLATE  // The host reads a day's packets at once, and on one thread.
  return libdeflate_crc32(libdeflate_crc32(0, &header, offsetof(PacketHeader, crc)), payload.data(),
                          payload.size());
#else
  boost::crc_32_type crc;
  crc.process_bytes(&header, offsetof(PacketHeader, crc));
  crc.process_bytes(payload.data(), payload.size());
  return crc.checksum();
#endif
}

// Fills in the header at the front of `packet`, whose payload is already behind it.
void seal(std::string& packet, PacketKind kind, uint8_t flags, uint16_t metadata_count = 0) {
  const std::string_view payload = std::string_view(packet).substr(sizeof(PacketHeader));
  if (payload.size() > kMaxMessageBytes) {
    throw base::Error("a message of " + std::to_string(payload.size()) +
                      " bytes is too large to send");
  }
  PacketHeader header{{}, kind, flags, metadata_count, static_cast<uint32_t>(payload.size()), 0};
  kMarker.copy(header.marker, sizeof header.marker);
  header.crc = checksum(header, payload);
  std::memcpy(packet.data(), &header, sizeof header);
}

std::string uncompressed_packet(PacketKind kind, std::string_view message) {
  std::string packet(sizeof(PacketHeader), '\0');
  packet += message;
  seal(packet, kind, 0);
  return packet;
}

}  // namespace

std::string preamble(uint32_t version) {
  std::string bytes(kMagic);
  return bytes.append(reinterpret_cast<const char*>(&version), sizeof version);
}

bool starts_like_recording(std::string_view start) {
  const std::string_view magic = start.substr(0, kMagic.size());
  if (kMagic.starts_with(magic)) return true;
  const size_t marker = start.find(kMarker);
  const bool is_blank = magic.find_first_not_of(std::string_view("\0\xFF", 2)) == magic.npos;
  return marker == kPreambleBytes || (is_blank && marker != std::string_view::npos);
}

std::string control_packet(std::string_view message) {
  return uncompressed_packet(PacketKind::kControl, message);
}

std::string bench_packet(std::string_view record) {
  return uncompressed_packet(PacketKind::kBench, record);
}

std::string analysis_packet(std::string_view piece) {
  return uncompressed_packet(PacketKind::kAnalysis, piece);
}

std::string owner_packet(std::string_view owner) {
  return uncompressed_packet(PacketKind::kOwner, owner);
}

void PacketRelabeller::relabel(std::string& packets) {
  PacketHeader header;
  for (size_t at = 0; at < packets.size(); at += sizeof header + header.payload_bytes) {
    std::memcpy(&header, packets.data() + at, sizeof header);
    if (!offset_) offset_ = metadata_count_ - header.metadata_count;
    const auto role = static_cast<PacketLabel::Role>(header.flags >> kRoleShift & kRoleMask);
    if (role == PacketLabel::Role::kMetadata) ++metadata_count_;
    header.metadata_count += *offset_;
    header.crc = checksum(
        header, std::string_view(packets).substr(at + sizeof header, header.payload_bytes));
    std::memcpy(packets.data() + at, &header, sizeof header);
  }
}

DataPacketEncoder::DataPacketEncoder() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, kWindowLog);
}

std::string DataPacketEncoder::encode(std::string_view batch, PacketLabel label,
                                      std::string_view coded_samples) {
  const bool restart = !bytes_since_restart_ || *bytes_since_restart_ >= kMaxChunkBytes;
  if (restart) {
    ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only);
    bytes_since_restart_ = 0;
  }
  std::string packet(sizeof(PacketHeader), '\0');
  if (!coded_samples.empty()) {
    const CodedLength length = coded_samples.size();
    packet.append(reinterpret_cast<const char*>(&length), sizeof length).append(coded_samples);
  }
  const size_t start = packet.size();
  // Grown on demand, since the worst-case bound would be mostly waste.
  packet.resize(start + batch.size() / 4 + 64);
  ZSTD_inBuffer in{batch.data(), batch.size(), 0};
  ZSTD_outBuffer out{packet.data(), packet.size(), start};
  while (const size_t unflushed = ZSTD_compressStream2(context_.get(), &out, &in, ZSTD_e_flush)) {
    if (ZSTD_isError(unflushed)) {
      throw base::Error(std::string("cannot compress samples: ") + ZSTD_getErrorName(unflushed));
    }
    packet.resize(packet.size() * 2);
    out = {packet.data(), packet.size(), out.pos};
  }
  packet.resize(out.pos);
  const uint8_t flags = (restart ? kRestartsStream : 0) |
                        (coded_samples.empty() ? 0 : kHasCodedSamples) |
                        static_cast<int>(label.role) << kRoleShift;
  seal(packet, PacketKind::kData, flags, label.metadata_count);
  *bytes_since_restart_ += packet.size();
  return packet;
}

DataPacketDecoder::DataPacketDecoder() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxWindowLog);
}

std::optional<std::string_view> DataPacketDecoder::decode(const Packet& packet) {
  if (packet.restarts_stream) {
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    samples_.restart();
  }
  in_step_ = packet.restarts_stream || (in_step_ && !packet.follows_damage);
  if (!in_step_) return std::nullopt;
  const std::optional<std::string_view> batch =
      packet.has_coded_samples ? decode_with_samples(packet.payload) : decompress(packet.payload);
  in_step_ = batch.has_value();
  return batch;
}

std::optional<std::string_view> DataPacketDecoder::decode_with_samples(std::string_view payload) {
  base::ByteReader parts(payload);
  const std::string_view coded_samples = parts.bytes(parts.take<CodedLength>());
  if (parts.overran()) return std::nullopt;
  const std::optional<std::string_view> batch = decompress(parts.rest());
  return batch ? samples_.merge(coded_samples, *batch) : std::nullopt;
}

std::optional<std::string_view> DataPacketDecoder::decompress(std::string_view piece) {
  ZSTD_inBuffer in{piece.data(), piece.size(), 0};
  ZSTD_outBuffer out{batch_.data(), batch_.size(), 0};
  // A full output buffer may hide more output, even with all the input taken.
  while (in.pos < in.size || out.pos == out.size) {
    if (out.pos == out.size) {
      batch_.resize(std::clamp(batch_.size() * 2, ZSTD_DStreamOutSize(), kMaxMessageBytes + 1));
      out = {batch_.data(), batch_.size(), out.pos};
    }
    if (ZSTD_isError(ZSTD_decompressStream(context_.get(), &out, &in))) return std::nullopt;
    // The checksum is valid, so this is not accidental damage.
    if (out.pos > kMaxMessageBytes) {
      throw base::Error("a packet exceeds the limit of " + std::to_string(kMaxMessageBytes) +
                        " bytes once decompressed, so the recording is not valid; record again");
    }
  }
  return std::string_view(batch_.data(), out.pos);
}

void PacketSplitter::feed(std::string_view bytes) {
  buffer_.erase(0, position_);
  position_ = 0;
  buffer_ += bytes;
}

void PacketSplitter::feed_recording(std::string_view bytes) {
  const bool lacks_preamble =
      !has_preamble_ && buffer_.empty() && !kMagic.starts_with(bytes.substr(0, kMagic.size()));
  if (lacks_preamble && starts_like_recording(bytes)) feed(preamble());
  feed(bytes);
}

bool PacketSplitter::take_preamble() {
  const std::string_view start = std::string_view(buffer_).substr(0, kMagic.size());
  if (!kMagic.starts_with(start)) throw base::Error(source_ + " is not in flamehost's format");
  if (buffer_.size() < kPreambleBytes) return false;
  uint32_t version = 0;
  std::memcpy(&version, buffer_.data() + kMagic.size(), sizeof version);
  if (version > kRecordingFormatVersion) {
    throw base::Error(source_ + " uses format version " + std::to_string(version) +
                      ", and this release knows versions up to " +
                      std::to_string(kRecordingFormatVersion) + "; use a newer release here");
  }
  position_ = kPreambleBytes;
  has_preamble_ = true;
  return true;
}

void PacketSplitter::skip_to_next_marker() {
  size_t next = buffer_.find(kMarker, position_ + 1);
  if (next == std::string::npos) {
    // The last bytes may be the start of a marker.
    next = std::max(position_ + 1, buffer_.size() - (kMarker.size() - 1));
  }
  skipped_bytes_ += next - position_;
  position_ = next;
  follows_damage_ = true;
}

bool PacketSplitter::is_sound(std::string_view packet) {
  PacketHeader header;
  std::memcpy(&header, packet.data(), sizeof header);
  // False headers that overlap would take quadratic time. A true packet rarely holds a marker.
  if (bytes_checked_in_vain_ > kMaxBytesCheckedInVain &&
      packet.find(kMarker, 1) != std::string_view::npos) {
    return false;
  }
  if (header.crc == checksum(header, packet.substr(sizeof header))) return true;
  bytes_checked_in_vain_ += packet.size();
  return false;
}

std::optional<Packet> PacketSplitter::next() {
  if (!has_preamble_ && !take_preamble()) return std::nullopt;
  while (buffer_.size() - position_ >= sizeof(PacketHeader)) {
    const std::string_view rest = std::string_view(buffer_).substr(position_);
    PacketHeader header;
    std::memcpy(&header, rest.data(), sizeof header);
    if (rest.starts_with(kMarker) && header.payload_bytes <= kMaxMessageBytes) {
      const std::string_view payload = rest.substr(sizeof header, header.payload_bytes);
      const bool whole = payload.size() == header.payload_bytes;
      if (!whole && !finished_) return std::nullopt;
      const std::string_view packet = rest.substr(0, sizeof header + payload.size());
      if (whole && is_sound(packet)) {
        position_ += packet.size();
        if (header.kind < PacketKind::kControl || header.kind > PacketKind::kAnalysis) continue;
        const auto role = static_cast<PacketLabel::Role>(header.flags >> kRoleShift & kRoleMask);
        return Packet{.kind = header.kind,
                      .restarts_stream = (header.flags & kRestartsStream) != 0,
                      .follows_damage = std::exchange(follows_damage_, false),
                      .payload = payload,
                      .whole = packet,
                      .label = {role, header.metadata_count},
                      .checksum = header.crc,
                      .has_coded_samples = (header.flags & kHasCodedSamples) != 0};
      }
    }
    skip_to_next_marker();
  }
  return std::nullopt;
}

}  // namespace flame::wire
