#include "host/profiling/import/perf_data/records.h"

#include <sys/mman.h>

#include <bit>
#include <climits>

#include "common/base/byte_reader.h"

namespace flame::host::perf_data {
namespace {

constexpr uint64_t kWordBytes = 8;
// Newer than the headers of some systems that build this.
constexpr uint64_t kFormatLost = 1 << 4;
constexpr uint64_t kBranchHardwareIndex = 1 << 17;
constexpr uint64_t kBranchCounters = 1 << 19;
constexpr uint16_t kMiscMmapBuildId = 1 << 14;
constexpr uint64_t kContextUserDeferred = -uint64_t{640};

// Where `field` lies, in words, given those that come before it.
std::optional<size_t> position(const Event& event, uint64_t field, uint64_t before) {
  if (!event.has(field)) return std::nullopt;
  return std::popcount(event.attr.sample_type & before);
}

// A sample's id is counted from its start, and any other record's from its end.
uint64_t sample_id_word(const RawRecord& record, std::optional<size_t> index) {
  if (!index || record.body.size() < (*index + 1) * kWordBytes) return 0;
  const size_t offset = record.type == PERF_RECORD_SAMPLE
                            ? *index * kWordBytes
                            : record.body.size() - (*index + 1) * kWordBytes;
  return base::ByteReader(record.body.substr(offset)).u64();
}

// perf sees to it that all events keep the id in one place.
uint64_t id_of(const RawRecord& record, const Event& any) {
  if (any.has(PERF_SAMPLE_IDENTIFIER)) return sample_id_word(record, 0);
  const uint64_t before =
      record.type == PERF_RECORD_SAMPLE
          ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
          : PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID;
  return sample_id_word(record, position(any, PERF_SAMPLE_ID, before));
}

uint64_t time_of(const RawRecord& record, const Event& event) {
  const uint64_t before = record.type == PERF_RECORD_SAMPLE
                              ? PERF_SAMPLE_IP | PERF_SAMPLE_TID
                              : PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_ID;
  const uint64_t time_ns =
      sample_id_word(record, position(event, PERF_SAMPLE_TIME, PERF_SAMPLE_IDENTIFIER | before));
  // perf record --off-cpu stamps its totals with a time past any clock's.
  return time_ns > INT64_MAX ? 0 : time_ns;
}

void read_counters(base::ByteReader& fields, uint64_t format, Sample& sample) {
  const int times =
      std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  const bool is_group = (format & PERF_FORMAT_GROUP) != 0;
  uint64_t count = is_group ? fields.u64() : 1;
  if (is_group) fields.bytes(times, kWordBytes);
  for (; count > 0 && !fields.overran(); --count) {
    const uint64_t value = fields.u64();
    if (!is_group) fields.bytes(times, kWordBytes);
    if ((format & PERF_FORMAT_ID) != 0) sample.counters.push_back({fields.u64(), value});
    if ((format & kFormatLost) != 0) fields.u64();
  }
}

void read_chains(base::ByteReader& fields, Sample& sample) {
  std::vector<uint64_t>* chain = nullptr;
  for (base::ByteReader words(fields.bytes(fields.u64(), kWordBytes)); !words.rest().empty();) {
    const uint64_t word = words.u64();
    if (word == PERF_CONTEXT_KERNEL) {
      chain = &sample.kernel_chain;
    } else if (word == PERF_CONTEXT_USER) {
      chain = &sample.user_chain;
    } else if (word == kContextUserDeferred) {
      sample.cookie = words.u64();
    } else if (word >= PERF_CONTEXT_MAX) {
      chain = nullptr;
    } else if (chain != nullptr) {
      chain->push_back(word);
    }
  }
}

void skip_branches(base::ByteReader& fields, uint64_t branch_type) {
  const uint64_t count = fields.u64();
  if ((branch_type & kBranchHardwareIndex) != 0) fields.u64();
  fields.bytes(count, sizeof(perf_branch_entry));
  if ((branch_type & kBranchCounters) != 0) fields.bytes(count, kWordBytes);
}

void read_user_state(base::ByteReader& fields, const Event& event, Sample& sample) {
  const uint64_t abi = event.has(PERF_SAMPLE_REGS_USER) ? fields.u64() : 0;
  if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
    sample.has_32_bit_registers = abi == PERF_SAMPLE_REGS_ABI_32;
    sample.registers = fields.bytes(std::popcount(event.attr.sample_regs_user), kWordBytes);
  }
  if (!event.has(PERF_SAMPLE_STACK_USER)) return;
  const std::string_view room = fields.bytes(fields.u64());
  if (!room.empty()) sample.stack = room.substr(0, fields.u64());
}

}  // namespace

std::optional<SampleId> read_sample_id(const RawRecord& record, const Description& description) {
  const std::vector<Event>& events = description.events;
  const bool is_sample = record.type == PERF_RECORD_SAMPLE;
  if (!is_sample && events.front().attr.sample_id_all == 0) return SampleId{};
  SampleId sample_id;
  if (const uint64_t id = events.size() > 1 ? id_of(record, events.front()) : 0; id != 0) {
    const auto known = description.event_by_id.find(id);
    if (known == description.event_by_id.end()) {
      return is_sample ? std::nullopt : std::optional(sample_id);
    }
    sample_id.event = known->second;
  }
  sample_id.time_ns = time_of(record, events[sample_id.event]);
  return sample_id;
}

std::optional<Sample> read_sample(const RawRecord& record, const Event& event) {
  base::ByteReader fields(record.body);
  const auto skip = [&](uint64_t words) {
    fields.bytes(std::popcount(event.attr.sample_type & words), kWordBytes);
  };
  Sample sample;
  sample.mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  skip(PERF_SAMPLE_IDENTIFIER);
  if (event.has(PERF_SAMPLE_IP)) sample.address = fields.u64();
  if (event.has(PERF_SAMPLE_TID)) {
    sample.pid = fields.u32();
    sample.tid = fields.u32();
  }
  skip(PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
  if (event.has(PERF_SAMPLE_CPU)) sample.cpu = static_cast<uint32_t>(fields.u64());
  sample.period = event.has(PERF_SAMPLE_PERIOD) ? fields.u64() : event.attr.sample_period;
  if (event.has(PERF_SAMPLE_READ)) read_counters(fields, event.attr.read_format, sample);
  if (event.has(PERF_SAMPLE_CALLCHAIN)) read_chains(fields, sample);
  if (event.has(PERF_SAMPLE_RAW)) fields.bytes(fields.u32());
  if (event.has(PERF_SAMPLE_BRANCH_STACK)) skip_branches(fields, event.attr.branch_sample_type);
  // Weights, data sources and all later fields come after these.
  read_user_state(fields, event, sample);
  if (fields.overran()) return std::nullopt;
  return sample;
}

std::optional<DeferredChain> read_deferred_chain(const RawRecord& record) {
  base::ByteReader fields(record.body);
  DeferredChain chain{.cookie = fields.u64()};
  for (base::ByteReader words(fields.bytes(fields.u64(), kWordBytes)); !words.rest().empty();) {
    if (const uint64_t word = words.u64(); word < PERF_CONTEXT_MAX)
      chain.user_chain.push_back(word);
  }
  if (fields.overran()) return std::nullopt;
  return chain;
}

std::optional<Mapping> read_mapping(const RawRecord& record) {
  base::ByteReader fields(record.body);
  Mapping mapping{.pid = fields.u32()};
  fields.u32();  // The thread.
  mapping.start = fields.u64();
  mapping.length = fields.u64();
  mapping.file_offset = fields.u64();
  mapping.is_code = (record.misc & PERF_RECORD_MISC_MMAP_DATA) == 0;
  if (record.type == PERF_RECORD_MMAP2) {
    if ((record.misc & kMiscMmapBuildId) != 0) {
      const uint8_t id_bytes = fields.u32() & 0xff;
      mapping.build_id = fields.bytes(20).substr(0, id_bytes);
    } else {
      mapping.file = {fields.u32(), fields.u32(), fields.u64(), fields.u64()};
    }
    mapping.is_code = (fields.u32() & PROT_EXEC) != 0;
    fields.u32();  // Flags.
  }
  mapping.path = fields.last_text();
  if (fields.overran() || mapping.path.size() > PATH_MAX) return std::nullopt;
  return mapping;
}

}  // namespace flame::host::perf_data
