#include "host/profiling/import/perf_data/record_stream.h"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "common/base/byte_reader.h"
#include "common/base/error.h"
#include "host/profiling/model/importer.h"

namespace flame::host::perf_data {
namespace {

constexpr uint64_t kPieceBytes = 256 << 10;
constexpr uint32_t kHighestPlausibleType = 255;
// A sample is 64 KiB at most, and its time alone takes some bytes that do not compress.
constexpr model::ExpansionLimit kUnpackedBytes{256 << 20, 10'000};
constexpr model::ExpansionLimit kUnpackedRecords{4'000'000, 64};

// What follows a record without being counted in its size.
uint64_t payload_bytes(const RawRecord& record) {
  if (record.type == kHeaderTracingData) return base::ByteReader(record.body).u32();
  return record.type == kAuxtrace ? base::ByteReader(record.body).u64() : 0;
}

// Cuts bytes that come in pieces into records.
class Splitter {
 public:
  explicit Splitter(OnRecord on_record) : on_record_(std::move(on_record)) {}

  void feed(std::string_view piece) {
    if (is_stuck_) return;
    pending_ += piece;
    size_t used = 0;
    while (const size_t bytes = take(std::string_view(pending_).substr(used))) {
      used += bytes;
      used_bytes_ += bytes;
    }
    pending_.erase(0, used);
  }

  void stop() { is_stuck_ = true; }
  bool is_stuck() const { return is_stuck_; }
  bool is_within_record() const { return !pending_.empty() || to_skip_ > 0; }
  uint64_t used_bytes() const { return used_bytes_; }
  uint64_t count() const { return count_; }

 private:
  size_t take(std::string_view bytes) {
    if (to_skip_ > 0) {
      const uint64_t skipped = std::min<uint64_t>(to_skip_, bytes.size());
      to_skip_ -= skipped;
      return skipped;
    }
    if (bytes.size() < sizeof(perf_event_header)) return 0;
    const auto header = base::ByteReader(bytes).take<perf_event_header>();
    if (header.size < sizeof header || header.type == 0 || header.type > kHighestPlausibleType) {
      stop();
    }
    if (is_stuck_ || bytes.size() < header.size) return 0;
    const RawRecord record{header.type, header.misc,
                           bytes.substr(sizeof header, header.size - sizeof header),
                           used_bytes_ + header.size};
    to_skip_ = payload_bytes(record);
    ++count_;
    on_record_(record);
    return is_stuck_ ? 0 : header.size;
  }

  OnRecord on_record_;
  std::string pending_;
  uint64_t to_skip_ = 0;
  uint64_t used_bytes_ = 0;
  uint64_t count_ = 0;
  bool is_stuck_ = false;
};

// All compressed records together are one zstd stream, in which a record may straddle two of them.
class Unpacker {
 public:
  explicit Unpacker(OnRecord on_record) : records_(std::move(on_record)) {}

  // Returns false at damage.
  bool feed(const RawRecord& record) {
    base::ByteReader fields(record.body);
    const std::string_view packed =
        record.type == kCompressed2 ? fields.bytes(fields.u64()) : record.body;
    if (fields.overran()) return false;
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    for (bool has_more = true; has_more;) {
      ZSTD_outBuffer out{piece_.data(), piece_.size(), 0};
      if (ZSTD_isError(ZSTD_decompressStream(stream_.get(), &out, &in)) != 0) return false;
      records_.feed({piece_.data(), out.pos});
      if (records_.is_stuck()) return false;
      check_expansion(packed_bytes_ + in.pos);
      has_more = in.pos < in.size || out.pos == out.size;
    }
    packed_bytes_ += packed.size();
    return true;
  }

  bool is_within_record() const { return records_.is_within_record(); }

 private:
  void check_expansion(uint64_t packed_bytes) const {
    if (kUnpackedBytes.is_passed(records_.used_bytes(), packed_bytes) ||
        kUnpackedRecords.is_passed(records_.count(), packed_bytes)) {
      throw base::Error(
          fmt::format("each compressed byte unpacks to over {} bytes or {} records, more than perf "
                      "writes; if you trust it, give the output of perf script",
                      kUnpackedBytes.per_input_byte, kUnpackedRecords.per_input_byte));
    }
  }

  Splitter records_;
  uint64_t packed_bytes_ = 0;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> stream_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string piece_ = std::string(kPieceBytes, '\0');
};

}  // namespace

StreamEnd read_records(const support::Spool& file, Section data, Compressed packed,
                       const OnRecord& on_record) {
  Unpacker unpacker(on_record);
  Splitter records([&](const RawRecord& record) {
    if (record.type != kCompressed && record.type != kCompressed2) {
      on_record(record);
    } else if (packed == Compressed::kUnpack && !unpacker.feed(record)) {
      records.stop();
    }
  });
  for (uint64_t at = 0; at < data.bytes && !records.is_stuck(); at += kPieceBytes) {
    records.feed(file.read(data.offset + at, std::min(kPieceBytes, data.bytes - at)));
  }
  if (records.is_stuck()) return {.damaged_bytes = data.bytes - records.used_bytes()};
  return {.is_within_record = records.is_within_record() || unpacker.is_within_record()};
}

}  // namespace flame::host::perf_data
