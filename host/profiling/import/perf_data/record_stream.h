#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "host/support/spool.h"

namespace flame::host::perf_data {

// Those that perf adds to the kernel's, from tools/lib/perf/include/perf/event.h.
enum ToolRecordType : uint32_t {
  kHeaderAttr = 64,
  kHeaderEventType = 65,
  kHeaderTracingData = 66,
  kHeaderBuildId = 67,
  kFinishedRound = 68,
  kAuxtrace = 71,
  kEventUpdate = 78,
  kHeaderFeature = 80,
  kCompressed = 81,
  kCompressed2 = 83,
};

struct RawRecord {
  uint32_t type = 0;
  uint16_t misc = 0;
  std::string_view body;  // After the header.
  uint64_t end = 0;       // Within the data. Any payload starts there.
};

struct Section {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

struct StreamEnd {
  bool is_within_record = false;
  uint64_t damaged_bytes = 0;  // From the point where record boundaries were lost.
};

enum class Compressed : uint8_t { kSkip, kUnpack };
using OnRecord = std::function<void(const RawRecord&)>;

// Gives the records of `data` in the file's order. Their bytes last for the call. Throws Error
// if compressed ones unpack to more than perf's do.
StreamEnd read_records(const support::Spool& file, Section data, Compressed packed,
                       const OnRecord& on_record);

}  // namespace flame::host::perf_data
