#include "host/profiling/import/flame/analysis_packets.h"

#include <zstd.h>

#include <climits>

#include "common/base/error.h"
#include "host/profiling/import/flame/analysis_tables.h"
#include "proto/analysis.pb.h"

namespace flame::host::flame_file {
namespace {

constexpr size_t kAnalysisPieceBytes = 64 << 10;
constexpr int kAnalysisCompressionLevel = 9;

// Names shrink some ten times, and samples are beside them in the file.
uint64_t max_analysis_bytes(uint64_t file_bytes) {
  return std::min<uint64_t>((4 << 20) + 64 * file_bytes, INT_MAX);
}

}  // namespace

std::string analysis_packets(const wire::Analysis& analysis) {
  if (analysis.ByteSizeLong() > INT_MAX) throw base::Error("the stacks and names exceed 2 GiB");
  const std::string plain = analysis.SerializeAsString();
  std::string compressed(ZSTD_compressBound(plain.size()), '\0');
  const size_t bytes = ZSTD_compress(compressed.data(), compressed.size(), plain.data(),
                                     plain.size(), kAnalysisCompressionLevel);
  if (ZSTD_isError(bytes)) throw std::bad_alloc();
  compressed.resize(bytes);

  std::string packets;
  wire::AnalysisPiece piece;
  piece.set_count((bytes + kAnalysisPieceBytes - 1) / kAnalysisPieceBytes);
  for (uint32_t index = 0; index < piece.count(); ++index) {
    piece.set_index(index);
    piece.set_data(compressed.substr(index * kAnalysisPieceBytes, kAnalysisPieceBytes));
    packets += wire::analysis_packet(piece.SerializeAsString());
  }
  return packets;
}

void AnalysisScanner::feed(std::string_view bytes) {
  file_bytes_ += bytes.size();
  splitter_.feed_recording(bytes);
  read_packets();
}

void AnalysisScanner::read_packets() {
  wire::AnalysisPiece piece;
  while (const std::optional<wire::Packet> packet = splitter_.next()) {
    if (packet->kind != wire::PacketKind::kAnalysis ||
        !piece.ParseFromArray(packet->payload.data(), static_cast<int>(packet->payload.size()))) {
      continue;
    }
    if (pieces_.empty()) piece_count_ = piece.count();
    if (piece.count() == piece_count_ && piece.index() < piece_count_) {
      pieces_.try_emplace(piece.index(), piece.data());
    }
  }
}

FoundAnalysis AnalysisScanner::finish() {
  splitter_.finish();
  read_packets();
  if (pieces_.empty()) return {};
  if (pieces_.size() < piece_count_) return {.is_damaged = true};
  std::string compressed;
  for (const auto& [index, data] : std::exchange(pieces_, {})) compressed += data;
  // The values for "unknown" and "error" are above any limit.
  const uint64_t bytes = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
  if (bytes > max_analysis_bytes(file_bytes_)) return {.is_damaged = true};
  std::string plain(bytes, '\0');
  auto analysis = std::make_shared<wire::Analysis>();
  if (ZSTD_decompress(plain.data(), bytes, compressed.data(), compressed.size()) != bytes ||
      !analysis->ParseFromString(plain) || !is_consistent(*analysis)) {
    return {.is_damaged = true};
  }
  return {analysis};
}

}  // namespace flame::host::flame_file
