#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/import/perf_data/description.h"
#include "host/profiling/model/known_fields.h"

// The kernel's records, as linux/perf_event.h lays them out.
namespace flame::host::perf_data {

// PERF_RECORD_CALLCHAIN_DEFERRED, which is newer than the headers of some systems that build this.
inline constexpr uint32_t kDeferredChainRecord = 22;

struct SampleId {
  uint32_t event = 0;
  uint64_t time_ns = 0;  // 0 where there is none, as in what perf makes up from /proc.
};

// Nothing for a sample of no known event.
std::optional<SampleId> read_sample_id(const RawRecord& record, const Description& description);

struct CounterValue {
  uint64_t id = 0;
  uint64_t value = 0;
};

// Its views point into the record.
struct Sample {
  uint16_t mode = 0;  // PERF_RECORD_MISC_USER and the like.
  uint64_t address = 0;
  uint32_t pid = UINT32_MAX;
  uint32_t tid = UINT32_MAX;
  uint32_t cpu = model::kUnknownCpu;
  uint64_t period = 0;
  std::vector<CounterValue> counters;  // Of a group whose leader samples for it.
  std::vector<uint64_t> kernel_chain;  // Both innermost first.
  std::vector<uint64_t> user_chain;
  std::optional<uint64_t> cookie;  // Of the DeferredChain that will bring user_chain.
  bool has_32_bit_registers = false;
  std::string_view registers;
  std::string_view stack;
};

// Nothing if it is malformed.
std::optional<Sample> read_sample(const RawRecord& record, const Event& event);

// With --call-graph fp,defer the kernel walks the user's stack once, as it returns there.
struct DeferredChain {
  uint64_t cookie = 0;
  std::vector<uint64_t> user_chain;
};

std::optional<DeferredChain> read_deferred_chain(const RawRecord& record);

// Which file was mapped, where an MMAP2 record has no build id in its place.
struct FileId {
  uint32_t major = 0;
  uint32_t minor = 0;
  uint64_t inode = 0;       // 0 if unknown.
  uint64_t generation = 0;  // Tells the files apart that had one inode in turn; 0 if unknown.
};

struct Mapping {
  uint32_t pid = 0;
  uint64_t start = 0;
  uint64_t length = 0;
  uint64_t file_offset = 0;
  std::string build_id;
  std::string path;
  bool is_code = false;
  FileId file;
};

// Of an MMAP or MMAP2 record.
std::optional<Mapping> read_mapping(const RawRecord& record);

}  // namespace flame::host::perf_data
