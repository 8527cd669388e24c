// Recordings and .bench files. The first byte says how the rest is read:
//   'F'        as it is, since it begins a file
//   'C'        the same, with each packet's checksum mended
//   'B'        pieces, each a BenchRecord
//   any other  pieces, each two bytes that choose the packet's label and fate, then a Batch

#include <cstdlib>
#include <sstream>
#include <vector>

#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "host/profiling/latency_report/writers.h"
#include "host/profiling/views/report.h"
#include "host/scores/import/run_scores.h"
#include "host/scores/views/score_report.h"
#include "tests/support/packets.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
// NOLINTEND(readability-identifier-naming)

namespace flame {
namespace {

constexpr std::string_view kBetweenPieces = "\xF1\x4A\x9E\x7D";
constexpr uint8_t kRestarts = 4;
constexpr uint8_t kDamaged = 8;
constexpr int kRecordsInPiece = 4;

std::vector<std::string_view> pieces_of(std::string_view bytes) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; (end = bytes.find(kBetweenPieces)) != std::string_view::npos;) {
    pieces.push_back(bytes.substr(0, end));
    bytes.remove_prefix(end + kBetweenPieces.size());
  }
  pieces.push_back(bytes);
  return pieces;
}

std::string with_checksums(std::string_view bytes) {
  std::string file = wire::preamble();
  for (const std::string_view piece : pieces_of(bytes)) {
    std::string packet = std::string(kBetweenPieces).append(piece);
    if (packet.size() < test::kPacketHeaderBytes) continue;
    const uint32_t length = packet.size() - test::kPacketHeaderBytes;
    std::memcpy(packet.data() + test::kPacketLengthAt, &length, sizeof length);
    file += test::resealed(packet);
  }
  return file;
}

std::string recording_of(std::string_view bytes) {
  static wire::DataPacketEncoder encoder;
  encoder.restart();
  std::string file = wire::preamble();
  for (const std::string_view piece : pieces_of(bytes)) {
    if (piece.size() < 2) continue;
    if ((piece[0] & kRestarts) != 0) encoder.restart();
    const wire::PacketLabel label{static_cast<wire::PacketLabel::Role>(piece[0] & 3),
                                  static_cast<uint8_t>(piece[1])};
    file += encoder.encode(piece.substr(2), label);
    if ((piece[0] & kDamaged) != 0) file.back() ^= 1;
  }
  return file;
}

std::string bench_file_of(std::string_view bytes) {
  std::string file = wire::preamble();
  for (const std::string_view piece : pieces_of(bytes)) file += wire::bench_packet(piece);
  return file;
}

// A file as pieces, in which a mutation reaches the records.
std::string unpacked(std::string_view file) {
  wire::PacketSplitter splitter("the input");
  splitter.feed(file);
  wire::DataPacketDecoder decoder;
  std::string pieces = "R";
  while (const std::optional<wire::Packet> packet = splitter.next()) {
    if (packet->kind == wire::PacketKind::kBench) {
      pieces[0] = 'B';
      pieces.append(packet->payload).append(kBetweenPieces);
      continue;
    }
    wire::Batch whole;
    whole.ParseFromString(std::string(decoder.decode(*packet).value_or("")));
    for (int first = 0; first < whole.records_size(); first += kRecordsInPiece) {
      wire::Batch part;
      part.set_base_time_ns(whole.base_time_ns());
      for (int at = first; at < std::min(first + kRecordsInPiece, whole.records_size()); ++at) {
        *part.add_records() = whole.records(at);
      }
      pieces.append(2, '\0').append(part.SerializeAsString()).append(kBetweenPieces);
    }
  }
  return pieces;
}

std::optional<host::model::Profile> analyze(std::string_view file, size_t cores) try {
  host::flame_file::RecordingAnalyzer analyzer("the input", {.host_root = std::nullopt});
  analyzer.use_cores(cores);
  analyzer.feed(file.substr(0, file.size() / 2));
  analyzer.feed(file.substr(file.size() / 2));
  return analyzer.finish();
} catch (const base::Error& error) {
  if (std::string_view(error.what()).starts_with("invalid profile")) std::abort();
  return std::nullopt;
}

void read_recording(std::string_view file) {
  const std::optional<host::model::Profile> profile = analyze(file, 1);
  if (!profile) return;
  host::model::check_valid(*profile);
  std::ostringstream out;
  host::latency_report::write_latency_text(out, *profile);
  if (profile->heap) host::views::write_report_table(out, *profile, profile->measures.back(), {});
  if (file.size() % 8 != 0) return;  // Threads are slow to start.
  const std::optional<host::model::Profile> again = analyze(file, 2);
  if (!again || again->measures.front().stack != profile->measures.front().stack) std::abort();
}

void read_results(std::string_view file) try {
  std::vector<host::scores::BoardScores> boards;
  for (const host::scores::importer::BenchRun& run :
       host::scores::importer::read_bench_runs(file, "the input")) {
    boards.push_back(host::scores::importer::scores_of_run(run, std::nullopt));
  }
  std::ostringstream out;
  host::scores::views::write_score_report(
      out, boards, static_cast<host::scores::views::ScoreFormat>(file.size() % 6));
} catch (const base::Error&) {
  // A refusal is an answer.
}

void read(std::string_view input) {
  const char mode = input.front();
  const std::string_view rest = input.substr(1);
  if (mode == 'B') return read_results(bench_file_of(rest));
  if (mode != 'F' && mode != 'C') return read_recording(recording_of(rest));
  const std::string file = mode == 'F' ? std::string(input) : with_checksums(rest);
  read_recording(file);
  read_results(file);
}

}  // namespace
}  // namespace flame

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const std::string_view input(reinterpret_cast<char*>(data), size);
  if (!input.starts_with(flame::wire::preamble()) || seed % 4 == 0) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  if (seed % 4 == 1) {
    data[0] = 'C';
    return size;
  }
  try {
    return flame::unpacked(input).copy(reinterpret_cast<char*>(data), max_size);
  } catch (const flame::base::Error&) {
    return size;
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) flame::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
