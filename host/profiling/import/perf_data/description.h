#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/arch/arch.h"
#include "host/profiling/import/perf_data/record_stream.h"
#include "host/profiling/model/profile.h"

namespace flame::host::perf_data {

inline constexpr std::string_view kMagic = "PERFILE2";
inline constexpr std::string_view kBigEndianMagic = "2ELIFREP";
inline constexpr std::string_view kKernelName = "[kernel.kallsyms]";

struct Event {
  perf_event_attr attr{};
  std::string name;

  bool has(uint64_t sample_field) const { return (attr.sample_type & sample_field) != 0; }
  // perf opens a dummy event to receive sideband records.
  bool is_dummy() const {
    return attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY;
  }
};

// All that a file says apart from its records.
struct Description {
  std::vector<Event> events;  // At least one is no dummy.
  std::unordered_map<uint64_t, uint32_t> event_by_id;
  model::Origin origin;
  std::vector<std::string> command_line;  // perf's own. It may hold secrets.
  arch::Arch arch = arch::Arch::kUnknown;
  std::map<std::string, std::string> build_ids;  // Raw bytes, by path or kKernelName.
  std::optional<timespec> written;  // When the file last changed, unless it came through a pipe.
  Section data;                     // Within the file.
  bool is_unfinished = false;       // perf was killed, or the file is truncated.
};

// Throws Error if a file with this start can give no profile, whatever follows.
void check_start(std::string_view start, const std::string& source);

// Reads the file form or the pipe form. Throws Error for one that can give no profile.
Description describe(const support::Spool& file, const std::string& source);

}  // namespace flame::host::perf_data
