#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/wire/sample_decoder.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace flame::wire {

// The version of the conversation and of benchmark results, which share a recording's framing.
inline constexpr uint32_t kFormatVersion = 1;
// A reader of version 1 would find no coded samples, and no stacks in a packed recording.
inline constexpr uint32_t kRecordingFormatVersion = 2;
inline constexpr std::string_view kMagic = "FLAMEREC";
inline constexpr size_t kPreambleBytes = 12;
// No packet, and no message once decompressed, is larger. Agents stay far below it.
inline constexpr size_t kMaxMessageBytes = 16 << 20;
// The compressor restarts after this much output at the latest.
inline constexpr size_t kMaxChunkBytes = 1 << 20;

// Starts a recording, and each direction of a connection.
std::string preamble(uint32_t version = kFormatVersion);

enum class PacketKind : uint8_t {
  kControl = 1,   // A Request or a Reply, uncompressed.
  kData = 2,      // A Batch, compressed. A recording is the preamble and these packets.
  kBench = 3,     // A BenchRecord, uncompressed. A .bench file is the preamble and these packets.
  kAnalysis = 4,  // An AnalysisPiece. The host adds these to a recording.
  kOwner = 5,     // Says who may remove a piece. Only a PieceStore reads it.
};

// Lets a reader tell which metadata damage destroyed, and find its copy. See record_encoder.h.
struct PacketLabel {
  enum class Role : uint8_t { kUnlabelled, kPlain, kMetadata, kMetadataCopy };
  Role role = Role::kUnlabelled;
  // The kMetadata packets before it, or before the first that a copies. It wraps.
  uint16_t metadata_count = 0;
};

struct Packet {
  PacketKind kind;
  bool restarts_stream;  // Decompressing can begin here.
  bool follows_damage;   // Bytes were skipped just before it.
  std::string_view payload;
  std::string_view whole;  // With its header: what the host appends to a recording.
  PacketLabel label;
  uint32_t checksum = 0;
  bool has_coded_samples = false;
};

// Whether these first bytes are a recording's, even if its preamble is damaged or zeroed.
bool starts_like_recording(std::string_view start);

std::string control_packet(std::string_view message);
std::string bench_packet(std::string_view record);
std::string analysis_packet(std::string_view piece);
std::string owner_packet(std::string_view owner);

// Makes the metadata counts of one file run on, where its packets are from several encoders.
class PacketRelabeller {
 public:
  // The next packets start at a cut of some RecordEncoder, and join those so far in one file.
  void begin_run() { offset_.reset(); }
  // `packets` are whole data packets.
  void relabel(std::string& packets);

 private:
  uint16_t metadata_count_ = 0;
  std::optional<uint16_t> offset_;
};

// Compresses batches as one zstd stream, since records mostly repeat earlier ones. The stream
// restarts periodically, which limits how much one damaged packet destroys.
class DataPacketEncoder {
 public:
  DataPacketEncoder();

  // Every packet returned must reach the reader, in order. `coded_samples` are from a SampleEncoder
  // that restarts with this, which it does by itself after kMaxChunkBytes.
  std::string encode(std::string_view batch, PacketLabel label = {},
                     std::string_view coded_samples = {});
  // The next packet will decode without those before it.
  void restart() { bytes_since_restart_.reset(); }

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
  std::optional<size_t> bytes_since_restart_;
};

class DataPacketDecoder {
 public:
  DataPacketDecoder();

  // The batch with all its samples as Records, valid until the next call. There is nothing from a
  // damaged packet to the next restart.
  std::optional<std::string_view> decode(const Packet& packet);

 private:
  std::optional<std::string_view> decompress(std::string_view piece);
  std::optional<std::string_view> decode_with_samples(std::string_view payload);

  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  SampleDecoder samples_;
  std::string batch_;
  bool in_step_ = false;
};

// Splits a byte stream into verified packets, skipping damage and packets of unknown kinds.
class PacketSplitter {
 public:
  // `source` names the stream in errors: "run.flame", "the agent at board:7000".
  explicit PacketSplitter(std::string source) : source_(std::move(source)) {}

  void feed(std::string_view bytes);
  // The same for a file, whose preamble may be damaged.
  void feed_recording(std::string_view bytes);
  // Marks the end of the stream, so that an incomplete packet counts as truncated.
  void finish() { finished_ = true; }

  // Valid until the next feed. Throws Error on a foreign or newer preamble.
  std::optional<Packet> next();

  const std::string& source() const { return source_; }
  uint64_t skipped_bytes() const { return skipped_bytes_; }

 private:
  bool take_preamble();
  void skip_to_next_marker();
  bool is_sound(std::string_view packet);

  std::string source_;
  std::string buffer_;
  size_t position_ = 0;
  uint64_t skipped_bytes_ = 0;
  uint64_t bytes_checked_in_vain_ = 0;
  bool has_preamble_ = false;
  bool follows_damage_ = false;
  bool finished_ = false;
};

}  // namespace flame::wire
