#include "agent/perf/perf_records.h"

#include <sys/sysmacros.h>

#include <bit>

#include "agent/perf/registers.h"
#include "agent/perf/word_at.h"
#include "common/base/byte_reader.h"

namespace flame::agent::perf {
namespace {

static_assert(std::endian::native == std::endian::little,
              "registers are sent in native byte order");

constexpr char kTruncated[] = "the kernel wrote a truncated perf record";

struct Fields : base::ByteReader {
  explicit Fields(const RingRecord& record) : base::ByteReader(record.body, kTruncated) {}
};

[[noreturn]] void refuse_truncated() {
  throw base::Error(kTruncated);
}

// Every sample is parsed twice, so this does without ByteReader's calls.
class SampleWords {
 public:
  explicit SampleWords(const RingRecord& record)
      : next_(record.body.data()), end_(next_ + record.body.size()) {}

  [[gnu::always_inline]] std::string_view bytes(uint64_t count) {
    if (count > static_cast<size_t>(end_ - next_)) refuse_truncated();
    next_ += count;
    return {next_ - count, static_cast<size_t>(count)};
  }
  [[gnu::always_inline]] std::string_view words(uint64_t count) {
    return bytes((count < UINT16_MAX ? count : UINT16_MAX) * sizeof(uint64_t));
  }
  [[gnu::always_inline]] uint64_t word() { return word_at(words(1).data()); }
  std::string_view raw() { return bytes(base::ByteReader(bytes(sizeof(uint32_t))).u32()); }

 private:
  const char* next_;
  const char* end_;
};

// In the order of the record. A part that the sample lacks is empty.
struct SampleParts {
  uint64_t ip;
  uint32_t pid, tid, cpu;
  uint64_t period;
  std::string_view chain;
  std::string_view raw;
  uint64_t abi;
  std::string_view registers;
  size_t bytes_before_stack;
  std::string_view area;
  uint64_t counted_bytes;

  std::string_view stack(const StackRepair* repair) const {
    const bool is_repaired = repair != nullptr && repair->stack_bytes != 0;
    return {area.data(), static_cast<size_t>(std::min<uint64_t>(
                             area.size(), is_repaired ? repair->stack_bytes : counted_bytes))};
  }
};

[[gnu::always_inline]] inline SampleParts split_sample(const RingRecord& record,
                                                       const perf_event_attr& attr) {
  SampleWords fields(record);
  const char* common = fields.words(5).data();  // Identifier, ip, pid and tid, time, CPU.
  const uint64_t thread = word_at(common + 16);
  const uint64_t period = attr.sample_type & PERF_SAMPLE_PERIOD ? fields.word() : 0;
  const std::string_view chain =
      fields.words(attr.sample_type & PERF_SAMPLE_CALLCHAIN ? fields.word() : 0);
  const std::string_view raw =
      attr.sample_type & PERF_SAMPLE_RAW ? fields.raw() : std::string_view();
  const uint64_t abi = attr.sample_type & PERF_SAMPLE_REGS_USER ? fields.word() : 0;
  const std::string_view registers =
      fields.words(abi != PERF_SAMPLE_REGS_ABI_NONE ? std::popcount(attr.sample_regs_user) : 0);
  const std::string_view area =
      fields.bytes(attr.sample_type & PERF_SAMPLE_STACK_USER ? fields.word() : 0);
  return {word_at(common + 8),
          static_cast<uint32_t>(thread),
          static_cast<uint32_t>(thread >> 32),
          static_cast<uint32_t>(word_at(common + 32)),
          period,
          chain,
          raw,
          abi,
          registers,
          static_cast<size_t>(registers.data() + registers.size() - common),
          area,
          area.empty() ? 0 : fields.word()};
}

void parse_chain(std::string_view chain, wire::Sample& sample) {
  uint64_t context = 0;
  for (size_t at = 0; at < chain.size(); at += sizeof(uint64_t)) {
    const uint64_t entry = word_at(&chain[at]);
    if (entry >= PERF_CONTEXT_MAX) {
      // The user's part is last, so what looks like a marker there came from a bad frame pointer.
      context = context == 0 || context == PERF_CONTEXT_KERNEL ? entry : uint64_t{PERF_CONTEXT_MAX};
    } else if (context == PERF_CONTEXT_KERNEL) {
      sample.add_kernel_chain(entry);
    } else if (context == PERF_CONTEXT_USER) {
      sample.add_user_chain(entry);
    }
  }
}

// A KVM guest runs within its monitor's system call, at addresses that mean nothing here.
bool is_in_kernel(const RingRecord& record) {
  const int mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  return mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

// A 32-bit agent asks for registers that are not a 64-bit task's sp and pc.
void keep_only_address(uint64_t user_address, wire::Sample& sample) {
  sample.set_registers(&user_address, sizeof user_address);
  sample.set_register_mask(uint64_t{1} << kProgramCounter);
}

}  // namespace

uint64_t parse_sample_id(const RingRecord& record) {
  return SampleWords(record).word();
}

uint32_t parse_sample_pid(const RingRecord& record) {
  SampleWords fields(record);
  fields.words(2);  // Identifier and address.
  return static_cast<uint32_t>(fields.word());
}

SampledStack parse_sampled_stack(const RingRecord& record, const perf_event_attr& attr) {
  const SampleParts parts = split_sample(record, attr);
  const bool is_32_bit = parts.abi == PERF_SAMPLE_REGS_ABI_32;
  // A 32-bit agent does not ask for a 64-bit task's.
  const std::string_view registers = sizeof(void*) == 8 || is_32_bit ? parts.registers : "";
  return {.pid = parts.pid,
          .tid = parts.tid,
          .in_kernel = is_in_kernel(record),
          .is_32_bit = is_32_bit,
          .stack_pointer = register_value(registers, attr.sample_regs_user, kStackPointer),
          .program_counter = register_value(registers, attr.sample_regs_user, kProgramCounter),
          .area = parts.area,
          .copy = parts.stack(nullptr)};
}

TracepointSample parse_tracepoint_sample(const RingRecord& record, const perf_event_attr& attr) {
  const SampleParts parts = split_sample(record, attr);
  return {parts.pid, parts.chain, parts.raw};
}

void TracepointSample::read_kernel_chain(std::vector<uint64_t>& addresses) const {
  addresses.clear();
  base::ByteReader entries(chain);
  if (entries.u64() != PERF_CONTEXT_KERNEL) return;
  for (uint64_t entry = entries.u64(); !entries.overran() && entry < PERF_CONTEXT_MAX;
       entry = entries.u64()) {
    addresses.push_back(entry);
  }
}

std::string without_dead_stack(const RingRecord& record, const perf_event_attr& attr) {
  const SampleParts parts = split_sample(record, attr);
  const std::string_view stack = parts.stack(record.repair);
  const uint64_t live_bytes = stack.size();
  const std::string_view size(reinterpret_cast<const char*>(&live_bytes), sizeof live_bytes);
  std::string body;
  body.reserve(parts.bytes_before_stack + stack.size() + 2 * size.size());
  body.append(record.body.substr(0, parts.bytes_before_stack));
  body.append(size).append(stack).append(size);
  return body;
}

void parse_sample(const RingRecord& record, const perf_event_attr& attr, wire::Sample& sample) {
  const std::string_view stack = parse_sample_but_stack(record, attr, sample);
  sample.mutable_stack()->assign(stack);
}

std::string_view parse_sample_but_stack(const RingRecord& record, const perf_event_attr& attr,
                                        wire::Sample& sample) {
  const SampleParts parts = split_sample(record, attr);
  const uint64_t ip = parts.ip;
  sample.Clear();
  sample.set_pid(parts.pid);
  sample.set_tid(parts.tid);
  sample.set_cpu(parts.cpu);
  if (attr.sample_type & PERF_SAMPLE_PERIOD) sample.set_period(parts.period);
  parse_chain(parts.chain, sample);
  if (parts.abi != PERF_SAMPLE_REGS_ABI_NONE) {
    sample.mutable_registers()->assign(parts.registers);
    sample.set_register_mask(attr.sample_regs_user);
    sample.set_is_32_bit(parts.abi == PERF_SAMPLE_REGS_ABI_32);
  }
  if (record.repair && !record.repair->outer.empty()) {
    sample.mutable_outer_stack()->Add(record.repair->outer.begin(), record.repair->outer.end());
  }

  const int mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  sample.set_in_kernel(is_in_kernel(record));
  if (mode == PERF_RECORD_MISC_KERNEL && sample.kernel_chain().empty() &&
      !attr.exclude_callchain_kernel) {
    sample.add_kernel_chain(ip);
  }
  if (record.repair && record.repair->has_no_user_part && !sample.kernel_chain().empty()) {
    sample.clear_registers();
    sample.clear_register_mask();
  }
  if (sizeof(void*) == 4 && !sample.is_32_bit() && !sample.registers().empty()) {
    keep_only_address(sample.in_kernel() ? 0 : ip, sample);
    return {};
  }
  return parts.stack(record.repair);
}

target::CodeMapping parse_mmap2(const RingRecord& record) {
  Fields fields(record);
  target::CodeMapping mapping{.time_ns = record.time_ns};
  mapping.pid = static_cast<pid_t>(fields.u32());
  mapping.tid = static_cast<pid_t>(fields.u32());
  mapping.start = fields.u64();
  mapping.length = fields.u64();
  mapping.file_offset = fields.u64();
  const uint32_t major_number = fields.u32();
  mapping.device = makedev(major_number, fields.u32());
  mapping.inode = fields.u64();
  fields.bytes(16);  // Inode generation, protection, flags.
  mapping.path = fields.last_text();
  return mapping;
}

wire::ThreadName parse_comm(const RingRecord& record) {
  Fields fields(record);
  wire::ThreadName name;
  name.set_pid(fields.u32());
  name.set_tid(fields.u32());
  name.set_name(std::string(fields.last_text()));
  name.set_exec((record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0);
  return name;
}

wire::Fork parse_fork(const RingRecord& record) {
  Fields fields(record);
  wire::Fork fork;
  fork.set_pid(fields.u32());
  fork.set_parent_pid(fields.u32());
  fork.set_tid(fields.u32());
  fork.set_parent_tid(fields.u32());
  return fork;
}

RecordOrigin parse_origin(const RingRecord& record) {
  constexpr size_t kTrailerBytes = 32;
  Fields fields(record);
  fields.bytes(record.body.size() - kTrailerBytes);
  RecordOrigin origin{.pid = fields.u32(), .tid = fields.u32()};
  fields.u64();  // Time.
  origin.cpu = fields.u32();
  return origin;
}

RecordOrigin parse_switch_partner(const RingRecord& record) {
  Fields fields(record);
  return {.pid = fields.u32(), .tid = fields.u32()};
}

uint64_t parse_lost_count(const RingRecord& record) {
  Fields fields(record);
  if (record.type == PERF_RECORD_LOST) fields.u64();  // The event's id.
  return fields.u64();
}

}  // namespace flame::agent::perf
