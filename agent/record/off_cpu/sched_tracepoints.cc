#include "agent/record/off_cpu/sched_tracepoints.h"

#include <sys/stat.h>

#include <string>

#include "common/base/byte_reader.h"
#include "common/base/error.h"
#include "common/base/numbers.h"

namespace flame::agent::off_cpu {
namespace {

constexpr uint64_t kFirstPidNamespaceInode = 0xEFFFFFFC;  // PROC_PID_INIT_INO

// A format has the line "ID: 358", and such as "\tfield:pid_t pid;\toffset:24;\tsize:4;".
uint64_t number_in_format(std::string_view format, const std::string& lead, char end) {
  const size_t at = format.find(lead);
  const std::string_view rest = at == std::string_view::npos ? "" : format.substr(at + lead.size());
  const auto number = base::parse_number<uint16_t>(rest.substr(0, rest.find(end)));
  if (!number) throw base::Error("the scheduler's tracepoints have an unknown format");
  return *number;
}

size_t offset_in_format(std::string_view format, const std::string& field) {
  return static_cast<size_t>(number_in_format(format, " " + field + ";\toffset:", ';'));
}

template <typename Number>
Number raw_field(const perf::TracepointSample& sample, size_t offset) {
  base::ByteReader fields(sample.raw, "the kernel wrote a truncated tracepoint record");
  fields.bytes(offset);
  return fields.take<Number>();
}

}  // namespace

SchedTracepoints::SchedTracepoints(std::string_view waking_format,
                                   std::string_view migration_format)
    : waking_id_(number_in_format(waking_format, "\nID: ", '\n')),
      migration_id_(number_in_format(migration_format, "\nID: ", '\n')),
      flags_at_(offset_in_format(waking_format, "common_flags")),
      current_at_(offset_in_format(waking_format, "common_pid")),
      woken_at_(offset_in_format(waking_format, "pid")),
      migrant_at_(offset_in_format(migration_format, "pid")),
      destination_at_(offset_in_format(migration_format, "dest_cpu")) {}

Wakeup SchedTracepoints::wakeup_of(const perf::TracepointSample& sample, uint64_t time_ns) const {
  // perf gives no ids for a thread in the last steps of its exit.
  const auto tid = raw_field<uint32_t>(sample, current_at_);
  return {.time_ns = time_ns,
          .woken_tid = raw_field<uint32_t>(sample, woken_at_),
          .current = {sample.pid == UINT32_MAX ? tid : sample.pid, tid},
          .in_interrupt = (raw_field<uint8_t>(sample, flags_at_) & kInterruptFlags) != 0};
}

Migration SchedTracepoints::migration_of(const perf::TracepointSample& sample) const {
  return {raw_field<uint32_t>(sample, migrant_at_), raw_field<uint32_t>(sample, destination_at_)};
}

bool is_in_first_pid_namespace() {
  struct stat status {};
  return ::stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == kFirstPidNamespaceInode;
}

}  // namespace flame::agent::off_cpu
