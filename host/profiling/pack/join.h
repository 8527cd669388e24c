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
  uint64_t end_ns = 0;        // The time of its latest record.
  uint64_t last_join_ns = 0;  // If it was itself joined from others.
  std::string packets;        // The rest of its records.
};

struct Joined {
  wire::Header header;
  std::string packets;          // From the header to the end.
  size_t repeated_samples = 0;  // Of the first event, which were left out.
};

// Puts the parts on one timeline, in the order of their times. Throws Error if they are of
// different boards or events, or overlap. Pieces of one run with --keep may, and what two of them
// hold is taken once.
Joined join(std::vector<Part> parts);

}  // namespace flame::host::pack
