#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/import/text/printed_frames.h"
#include "host/profiling/model/profile_builder.h"

namespace flame::host::text {

// A stack, from its leaf, or any other key as one frame. An empty stack has none.
struct MapKey {
  std::vector<model::FrameId> frames;
  bool is_stack = false;
};

struct MapEntry {
  std::vector<MapKey> keys;
  uint64_t value = 0;
};

struct BpftraceMap {
  std::string name;  // "@", "@usecs"
  std::vector<MapEntry> entries;
};

// "vfs_read+142", "0x7f3a10", or in perf mode "7f3a10 read+16 (/lib/libc.so.6)".
PrintedFrame parse_bpftrace_frame(std::string_view line);

// Adds it as a measure, with the kernel's stack on top of the user's.
void add_map(model::ProfileBuilder& builder, const BpftraceMap& map);

}  // namespace flame::host::text
