#include "host/profiling/import/gmon/gmon_file.h"

#include <fmt/format.h>

#include <cstring>

#include "common/base/byte_reader.h"
#include "common/base/error.h"

namespace flame::host::gmon {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kHeaderBytes = 20;
constexpr size_t kDimensionBytes = 16;
constexpr uint32_t kMaxRateHz = 1'000'000;
enum Tag { kHistogram = 0, kArc = 1, kBlockCounts = 2 };

uint64_t read_address(base::ByteReader& in, size_t bytes) {
  return bytes == sizeof(uint32_t) ? in.u32() : in.u64();
}

// The file does not say. The first histogram's unit stands after its two addresses.
size_t address_bytes_of(std::string_view bytes) {
  constexpr size_t kUnitWithShortAddresses = kHeaderBytes + 1 + 4 * sizeof(uint32_t);
  return bytes.find("seconds") == kUnitWithShortAddresses ? sizeof(uint32_t) : sizeof(uint64_t);
}

Histogram read_histogram(base::ByteReader& in, size_t address_bytes) {
  Histogram histogram{.low = read_address(in, address_bytes),
                      .high = read_address(in, address_bytes)};
  const uint64_t count = in.u32();
  histogram.rate_hz = in.u32();
  if (!in.bytes(kDimensionBytes).starts_with("seconds"))
    throw base::Error("its histogram does not measure time");
  if (histogram.rate_hz == 0 || histogram.rate_hz > kMaxRateHz || count == 0 ||
      histogram.high <= histogram.low || histogram.high - histogram.low > UINT32_MAX) {
    throw base::Error("its histogram has an impossible range or rate");
  }
  const std::string_view bins = in.bytes(count * sizeof(uint16_t));
  histogram.bins.resize(count);
  std::memcpy(histogram.bins.data(), bins.data(), bins.size());
  return histogram;
}

File read_records(std::string_view bytes) {
  base::ByteReader in(bytes, "it is truncated");
  in.bytes(kHeaderBytes);

  File file{.address_bytes = address_bytes_of(bytes)};
  while (!in.rest().empty()) {
    const uint64_t tag = in.take<uint8_t>();
    if (tag == kHistogram) {
      file.histograms.push_back(read_histogram(in, file.address_bytes));
      if (file.histograms.back().rate_hz != file.histograms.front().rate_hz) {
        throw base::Error("its histograms differ in rate");
      }
    } else if (tag == kArc) {
      file.arcs.push_back({.from = read_address(in, file.address_bytes),
                           .to = read_address(in, file.address_bytes),
                           .count = in.u32()});
    } else if (tag == kBlockCounts) {
      in.bytes(in.u32(), 2 * file.address_bytes);
    } else {
      throw base::Error(fmt::format("it has a record of unknown kind {}", tag));
    }
  }
  if (file.histograms.empty()) throw base::Error("it has no histogram");
  return file;
}

}  // namespace

void check_start(const std::string& source, std::string_view start) {
  base::ByteReader in(start);
  in.bytes(kMagic.size());
  if (in.u32() != kVersion && !in.overran()) {
    throw base::Error(source +
                      " is a gmon.out of a big-endian board, a shared library or another " +
                      "version; read it with its toolchain's gprof or sprof");
  }
}

File parse(const std::string& source, std::string_view bytes) {
  check_start(source, bytes);
  try {
    return read_records(bytes);
  } catch (const base::Error& error) {
    throw base::Error(
        fmt::format("cannot read {} as gmon.out: {}; copy it again once the program has exited",
                    source, error.what()));
  }
}

}  // namespace flame::host::gmon
