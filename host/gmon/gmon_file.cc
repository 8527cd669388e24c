#include "host/gmon/gmon_file.h"

#include <fmt/format.h>

#include <cstring>

#include "proto/error.h"

namespace flame::gmon {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kHeaderBytes = 20;
constexpr size_t kDimensionBytes = 16;
constexpr uint32_t kMaxRateHz = 1'000'000;
enum Tag { kHistogram = 0, kArc = 1, kBlockCounts = 2 };

class Cursor {
 public:
  Cursor(const std::string& source, std::string_view bytes) : source_(source), rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t bytes) {
    if (bytes > rest_.size()) refuse("it is truncated");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  uint64_t number(size_t bytes) {
    uint64_t value = 0;
    std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }

  [[noreturn]] void refuse(std::string_view why) const {
    throw Error(fmt::format(
        "cannot read {} as gmon.out: {}; copy it again once the program has exited", source_, why));
  }

 private:
  const std::string& source_;
  std::string_view rest_;
};

// The file does not say. The first histogram's unit stands after its two addresses.
size_t address_bytes_of(std::string_view bytes) {
  constexpr size_t kUnitWithShortAddresses = kHeaderBytes + 1 + 4 * sizeof(uint32_t);
  return bytes.find("seconds") == kUnitWithShortAddresses ? sizeof(uint32_t) : sizeof(uint64_t);
}

Histogram read_histogram(Cursor& in, size_t address_bytes) {
  Histogram histogram{.low = in.number(address_bytes), .high = in.number(address_bytes)};
  const uint64_t count = in.number(sizeof(uint32_t));
  histogram.rate_hz = in.number(sizeof(uint32_t));
  if (!in.take(kDimensionBytes).starts_with("seconds"))
    in.refuse("its histogram does not measure time");
  if (histogram.rate_hz == 0 || histogram.rate_hz > kMaxRateHz || count == 0 ||
      histogram.high <= histogram.low || histogram.high - histogram.low > UINT32_MAX) {
    in.refuse("its histogram has an impossible range or rate");
  }
  const std::string_view bins = in.take(count * sizeof(uint16_t));
  histogram.bins.resize(count);
  std::memcpy(histogram.bins.data(), bins.data(), bins.size());
  return histogram;
}

}  // namespace

void check_start(const std::string& source, std::string_view start) {
  Cursor in(source, start);
  in.take(kMagic.size());
  if (in.number(sizeof kVersion) != kVersion) {
    throw Error(source + " is a gmon.out of a big-endian board, a shared library or another " +
                "version; read it with its toolchain's gprof or sprof");
  }
}

File parse(const std::string& source, std::string_view bytes) {
  check_start(source, bytes);
  Cursor in(source, bytes);
  in.take(kHeaderBytes);

  File file{.address_bytes = address_bytes_of(bytes)};
  while (!in.at_end()) {
    const uint64_t tag = in.number(1);
    if (tag == kHistogram) {
      file.histograms.push_back(read_histogram(in, file.address_bytes));
      if (file.histograms.back().rate_hz != file.histograms.front().rate_hz) {
        in.refuse("its histograms differ in rate");
      }
    } else if (tag == kArc) {
      file.arcs.push_back({.from = in.number(file.address_bytes),
                           .to = in.number(file.address_bytes),
                           .count = static_cast<uint32_t>(in.number(sizeof(uint32_t)))});
    } else if (tag == kBlockCounts) {
      in.take(in.number(sizeof(uint32_t)) * 2 * file.address_bytes);
    } else {
      in.refuse(fmt::format("it has a record of unknown kind {}", tag));
    }
  }
  if (file.histograms.empty()) in.refuse("it has no histogram");
  return file;
}

}  // namespace flame::gmon
