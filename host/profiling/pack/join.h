#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/recording.pb.h"

namespace flame::host::pack {

// One recording, with the records that a file has only once taken out.
struct Part {
  std::string source;
  wire::Header header;
  std::optional<wire::CpuTime> cpu_time;
  std::optional<wire::End> end;
  uint64_t end_ns = 0;  // The time of its latest record.
  std::string packets;  // The rest of its records.
};

struct Joined {
  wire::Header header;
  std::string packets;  // From the header to the end.
};

// Puts the parts on one timeline, in the order of their times. Throws Error if they are of
// different boards or events, or overlap.
Joined join(std::vector<Part> parts);

}  // namespace flame::host::pack
