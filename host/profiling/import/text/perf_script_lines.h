#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace flame::host::text {

// The first line of a sample. With -F, perf script may leave out any of its fields:
// "comm pid/tid [cpu] time: period event: payload address symbol (module)".
struct SampleLine {
  std::string_view comm;
  std::optional<uint32_t> pid;
  std::optional<uint32_t> tid;  // Also holds an id that appears alone.
  std::optional<uint32_t> cpu;
  std::optional<uint64_t> time_ns;
  std::optional<uint64_t> period;
  std::string_view event;
  std::string_view frame;   // Where there is no stack below.
  std::string_view record;  // From "PERF_RECORD_" on, in a line that is no sample.
};

// Never fails: text that matches no other field is the comm.
SampleLine parse_sample_line(std::string_view line);

// What -F +srcline prints under a frame: "main.c:12", "util.h:3 (inlined)", "libc.so.6[2724a]".
struct SourceLine {
  std::string_view file;  // Empty where perf found none.
  uint32_t line = 0;
  bool inlined = false;
};

std::optional<SourceLine> parse_source_line(std::string_view line);

bool is_tracepoint(std::string_view event);

// perf prints an address in 16 columns, after a blank.
inline constexpr size_t kAddressWidth = 17;

}  // namespace flame::host::text
