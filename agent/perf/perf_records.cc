#include "agent/perf/perf_records.h"

#include <sys/sysmacros.h>

#include <bit>

#include "agent/perf/registers.h"
#include "common/base/byte_reader.h"

namespace flame::agent::perf {
namespace {

static_assert(std::endian::native == std::endian::little,
              "registers are sent in native byte order");

struct Fields : base::ByteReader {
  explicit Fields(const RingRecord& record)
      : base::ByteReader(record.body, "the kernel wrote a truncated perf record") {}
};

void parse_chain(Fields& fields, wire::Sample& sample) {
  uint64_t context = 0;
  for (uint64_t left = fields.u64(); left > 0; --left) {
    const uint64_t entry = fields.u64();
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

void parse_registers(Fields& fields, uint64_t mask, wire::Sample& sample) {
  const uint64_t abi = fields.u64();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return;
  sample.mutable_registers()->assign(fields.bytes(sizeof(uint64_t) * std::popcount(mask)));
  sample.set_register_mask(mask);
  sample.set_is_32_bit(abi == PERF_SAMPLE_REGS_ABI_32);
}

void parse_stack(Fields& fields, const StackRepair* repair, wire::Sample& sample) {
  const std::string_view area = fields.bytes(fields.u64());
  if (area.empty()) return;
  uint64_t bytes = fields.u64();
  if (repair != nullptr && repair->stack_bytes != 0) bytes = repair->stack_bytes;
  sample.mutable_stack()->assign(area.substr(0, bytes));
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
  sample.clear_stack();
}

// Returns the sampled address.
uint64_t parse_up_to_stack(Fields& fields, const perf_event_attr& attr, wire::Sample& sample) {
  sample.Clear();
  fields.u64();  // Identifier.
  const uint64_t ip = fields.u64();
  sample.set_pid(fields.u32());
  sample.set_tid(fields.u32());
  fields.u64();  // Time.
  sample.set_cpu(fields.u32());
  fields.u32();  // Reserved.
  if (attr.sample_type & PERF_SAMPLE_PERIOD) sample.set_period(fields.u64());
  if (attr.sample_type & PERF_SAMPLE_CALLCHAIN) parse_chain(fields, sample);
  if (attr.sample_type & PERF_SAMPLE_REGS_USER) {
    parse_registers(fields, attr.sample_regs_user, sample);
  }
  return ip;
}

}  // namespace

uint64_t parse_sample_id(const RingRecord& record) {
  return Fields(record).u64();
}

uint32_t parse_sample_pid(const RingRecord& record) {
  Fields fields(record);
  fields.bytes(16);  // Identifier and address.
  return fields.u32();
}

SampledStack parse_sampled_stack(const RingRecord& record, const perf_event_attr& attr) {
  Fields fields(record);
  fields.bytes(16);  // Identifier and address.
  SampledStack stack{.pid = fields.u32(), .tid = fields.u32(), .in_kernel = is_in_kernel(record)};
  fields.bytes(16);  // Time and CPU.
  if (attr.sample_type & PERF_SAMPLE_PERIOD) fields.u64();
  if (attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
    fields.bytes(std::min<uint64_t>(fields.u64(), UINT16_MAX) * sizeof(uint64_t));
  }
  if (const uint64_t abi = fields.u64(); abi != PERF_SAMPLE_REGS_ABI_NONE) {
    const uint64_t mask = attr.sample_regs_user;
    const std::string_view registers = fields.bytes(sizeof(uint64_t) * std::popcount(mask));
    stack.is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    // A 32-bit agent does not ask for a 64-bit task's.
    if (sizeof(void*) == 8 || stack.is_32_bit) {
      stack.stack_pointer = register_value(registers, mask, kStackPointer);
      stack.program_counter = register_value(registers, mask, kProgramCounter);
    }
  }
  if ((attr.sample_type & PERF_SAMPLE_STACK_USER) == 0) return stack;
  stack.area = fields.bytes(fields.u64());
  stack.copy = stack.area.substr(0, stack.area.empty() ? 0 : fields.u64());
  return stack;
}

std::string without_dead_stack(const RingRecord& record, const perf_event_attr& attr) {
  Fields fields(record);
  wire::Sample sample;
  parse_up_to_stack(fields, attr, sample);
  const std::string_view before = record.body.substr(0, record.body.size() - fields.rest().size());
  if (attr.sample_type & PERF_SAMPLE_STACK_USER) parse_stack(fields, record.repair.get(), sample);
  const uint64_t live_bytes = sample.stack().size();
  const std::string_view size(reinterpret_cast<const char*>(&live_bytes), sizeof live_bytes);
  std::string body;
  body.reserve(before.size() + sample.stack().size() + 2 * size.size());
  body.append(before).append(size).append(sample.stack()).append(size);
  return body;
}

void parse_sample(const RingRecord& record, const perf_event_attr& attr, wire::Sample& sample) {
  const std::string_view stack = parse_sample_but_stack(record, attr, sample);
  sample.mutable_stack()->assign(stack);
}

std::string_view parse_sample_but_stack(const RingRecord& record, const perf_event_attr& attr,
                                        wire::Sample& sample) {
  Fields fields(record);
  const uint64_t ip = parse_up_to_stack(fields, attr, sample);
  std::string_view stack =
      attr.sample_type & PERF_SAMPLE_STACK_USER ? fields.bytes(fields.u64()) : "";
  if (!stack.empty()) {
    const uint64_t bytes = fields.u64();
    stack = stack.substr(
        0, record.repair && record.repair->stack_bytes != 0 ? record.repair->stack_bytes : bytes);
  }
  if (record.repair) {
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
  return stack;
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

uint64_t parse_lost_count(const RingRecord& record) {
  Fields fields(record);
  if (record.type == PERF_RECORD_LOST) fields.u64();  // The event's id.
  return fields.u64();
}

}  // namespace flame::agent::perf
