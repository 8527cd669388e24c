#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/bench.pb.h"

namespace flame::probes {

// Each in the order of its flag's words.
enum class MemoryOperation : uint8_t { kWrite, kRead };
enum class MemoryOrder : uint8_t { kSequential, kRandom };
enum class MemoryScope : uint8_t { kGlobal, kLocal };
enum class FileMode : uint8_t {
  kCreate,
  kRewrite,
  kRead,
  kRandomRead,
  kRandomWrite,
  kRandomMixed,
  kSurvey
};
enum class FileAccess : uint8_t { kDirect, kBuffered, kDirectIfPossible };

// What the user may set of a benchmark. Where the default is zero or empty, the probe chooses.
struct ProbeSettings {
  uint64_t threads = 0;
  uint64_t time_ms = 0;
  std::string directory;
  uint64_t network_port = 0;

  uint64_t prime_limit = 10000;
  uint64_t thread_yields = 1000;
  uint64_t thread_locks = 8;
  uint64_t mutex_count = 4096;
  uint64_t mutex_locks = 50000;
  uint64_t mutex_loops = 10000;
  uint64_t memory_block_bytes = 1024;
  MemoryOperation memory_operation = MemoryOperation::kWrite;
  MemoryOrder memory_order = MemoryOrder::kSequential;
  MemoryScope memory_scope = MemoryScope::kGlobal;
  uint64_t file_total_bytes = 0;
  uint64_t file_count = 0;
  uint64_t file_block_bytes = 16384;
  uint64_t file_fsync_every = 100;
  uint64_t file_write_limit_bytes = 0;
  FileMode file_mode = FileMode::kSurvey;
  FileAccess file_access = FileAccess::kDirectIfPossible;
};

// A flag that `flamehost bench` and `flameagent bench` both take, and refuse in the same words.
struct SettingFlag {
  const char* name;  // Without its dashes.
  const char* value_name;
  const char* help;
  void (*apply)(const SettingFlag& flag, std::string_view value, ProbeSettings& settings);
};

std::span<const SettingFlag> setting_flags();

// These throw UsageError.
void add_setting(wire::StartBench& request, const SettingFlag& flag, std::string_view value);
// Those named, once each and in the order given; all of them if none is.
std::vector<std::string> requested_probes(const wire::StartBench& request);
ProbeSettings parse_probe_settings(const wire::StartBench& request);

}  // namespace flame::probes
