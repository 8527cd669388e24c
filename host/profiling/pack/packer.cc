#include "host/profiling/pack/packer.h"

#include <algorithm>

#include "common/wire/shareable.h"
#include "host/profiling/import/flame/analysis_packets.h"
#include "proto/analysis.pb.h"

namespace flame::host::pack {

void Packer::begin(std::string source) {
  end_part();
  parts_.push_back({.source = std::move(source)});
  encoder_.emplace();
  has_header_ = false;
}

void Packer::end_part() {
  if (!encoder_) return;
  encoder_->end_chunk();
  parts_.back().packets = encoder_->take_packets();
}

void Packer::append(wire::Record& record, uint64_t time_ns) {
  if (!encoder_) return;
  encoder_->set_time(time_ns);
  encoder_->append(record);
}

void Packer::on_record(const wire::Record& record, uint64_t time_ns) {
  Part& part = parts_.back();
  part.end_ns = std::max(part.end_ns, time_ns);
  switch (record.kind_case()) {
    case wire::Record::kHeader:
      has_header_ = true;
      part.header = record.header();
      wire::make_shareable(part.header);
      part.end_ns = std::max(part.end_ns, part.header.start_ns());
      return;
    case wire::Record::kEnd:
      part.end = record.end();
      return;
    case wire::Record::kCpuTime:
      part.cpu_time = record.cpu_time();
      return;
    case wire::Record::kThreadName:
    case wire::Record::kFork:
    case wire::Record::kExit:
    case wire::Record::kKernelSymbol:
    case wire::Record::kKernelLayout:
    case wire::Record::kOffCpu:
    case wire::Record::kSpans:
    case wire::Record::kHeapChanges:
    case wire::Record::kProcessMemory:
    case wire::Record::kTracks:
    case wire::Record::kTrackReadings:
    case wire::Record::kLost:
    case wire::Record::kNotice:
    case wire::Record::kTrigger:
    case wire::Record::kDamage:
    case wire::Record::kJoin: {
      wire::Record copy = record;
      if (copy.has_join()) part.last_join_ns = time_ns;
      if (copy.has_notice()) wire::make_shareable(*copy.mutable_notice());
      return append(copy, time_ns);
    }
    default:
      return;
  }
}

void Packer::on_sample(const wire::Sample& sample, uint64_t time_ns,
                       flame_file::StoredStackId stack) {
  parts_.back().end_ns = std::max(parts_.back().end_ns, time_ns);
  wire::Sample& packed = *sample_record_.mutable_sample();
  packed.Clear();
  packed.set_event(sample.event());
  packed.set_pid(sample.pid());
  packed.set_tid(sample.tid());
  packed.set_cpu(sample.cpu());
  packed.set_period(sample.period());
  *packed.mutable_kernel_chain() = sample.kernel_chain();
  packed.set_in_kernel(sample.in_kernel());
  packed.set_alloc_bytes(sample.alloc_bytes());
  packed.set_heap_stack(sample.heap_stack());
  if (sample.has_wait_stack()) *packed.mutable_wait_stack() = sample.wait_stack();
  packed.set_stored_stack(stack);
  append(sample_record_, time_ns);
}

std::string Packer::finish() {
  end_part();
  const Joined joined = join(std::exchange(parts_, {}));
  repeated_samples_ = joined.repeated_samples;
  wire::Analysis& analysis = writer().analysis();
  analysis.set_start_ns(joined.header.start_ns());
  analysis.set_start_unix_s(joined.header.start_unix_s());
  // Each part numbered its own, and no mapping is left that names them.
  uint32_t id = 0;
  for (wire::AnalyzedBinary& binary : *analysis.mutable_binaries()) {
    binary.mutable_binary()->set_id(++id);
  }
  // Every stack depends on it, so it goes at both ends: neither damage nor a cut can take both.
  const std::string stored = flame_file::analysis_packets(analysis);
  return wire::preamble(wire::kRecordingFormatVersion) + stored + joined.packets + stored;
}

}  // namespace flame::host::pack
