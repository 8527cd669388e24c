#include "host/profiling/import/flame/resource_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/error.h"
#include "host/profiling/unwind/region_tree.h"

namespace flame::host::flame_file {
namespace {

struct ScaledLimit {
  uint64_t at_first;
  uint64_t for_each_byte;

  uint64_t after(uint64_t bytes) const { return at_first + for_each_byte * bytes; }
};

// An agent's packet holds at most 400 KiB, and is some tens of bytes at the least.
constexpr ScaledLimit kUnpackedBytes{1 << 30, 16 << 10};
// A sample costs an agent three bytes or more, and its row here 28.
constexpr ScaledLimit kMemoryBytes{256 << 20, 512};
// A step is the unwinding of one frame, of which a sample has up to 16,384.
constexpr ScaledLimit kSteps{128 << 20, 4096};

constexpr uint64_t kRecordSteps = 64;
constexpr uint64_t kFileSearchSteps = 16 << 10;
constexpr uint64_t kMappingSteps = 64;

// With the indexes and the tables beside them, roughly.
constexpr uint64_t kMetadataBytes = 192;
constexpr uint64_t kBinaryBytes = 2048;
constexpr uint64_t kStringBytes = 96;
constexpr uint64_t kFrameBytes = 192;
constexpr uint64_t kStackBytes = 16;
constexpr uint64_t kThreadBytes = 256;
constexpr uint64_t kRowBytes = 32;

constexpr uint64_t kMaxEvents = 4096;
constexpr uint64_t kMaxSegments = 1024;       // Programs have under ten.
constexpr uint64_t kMaxPathBytes = 16 << 10;  // Linux allows 4,096.
constexpr uint64_t kMaxChainFrames = 8192;    // The kernel's records end at 64 KiB.
constexpr uint64_t kMaxRanInstead = 4096;     // An agent names a few.
constexpr uint64_t kMaxLostAtOnce = uint64_t{1} << 40;
constexpr uint64_t kSecondsInTenYears = 3653ULL * 24 * 3600;
constexpr uint64_t kMaxSpanUs = uint64_t{1} << 62;  // Of all threads together.
constexpr uint64_t kNsInASecond = 1'000'000'000;

}  // namespace

void ResourceLimits::refuse(uint64_t limit, const char* what) const {
  throw base::Error(
      fmt::format("{} exceeds the limit of {} {}, so it is not a valid recording; record again",
                  source_, limit, what));
}

void ResourceLimits::add_packet(uint64_t bytes, uint64_t unpacked_bytes) {
  bytes_ += bytes;
  unpacked_bytes_ += unpacked_bytes;
  check(unpacked_bytes_, kUnpackedBytes.after(bytes_), "decompressed bytes for its size");
}

void ResourceLimits::add_record(const wire::Record& record) {
  if (record.has_sample()) return add_sample(record.sample());
  steps_ += kRecordSteps;
  if (record.has_off_cpu()) return add_spans(record.off_cpu());
  if (record.has_spans()) {
    steps_ += kRecordSteps / 4 * static_cast<uint64_t>(record.spans().duration_ns_size());
    return check(record.spans().name().size(), kMaxPathBytes, "bytes in a span's name");
  }
  // What is kept of these comes in check_size().
  if (record.has_track_readings()) {
    steps_ += static_cast<uint64_t>(record.track_readings().values_size());
    return;
  }
  if (record.has_heap_changes() || record.has_process_memory()) {
    const wire::HeapChanges& changes = record.heap_changes();
    steps_ += kRecordSteps / 4 *
              static_cast<uint64_t>(changes.lots_size() + changes.frees_size() +
                                    record.process_memory().mappings_size());
    return;
  }
  // A mapping's memory is freed when it is replaced, so check_size() asks what is in use.
  if (record.has_mapping()) {
    steps_ += kMappingSteps;
    if (const std::string& name = record.mapping().name(); mapping_names_.insert(name).second) {
      kept_bytes_ += kBinaryBytes + 3 * name.size();
    }
  } else {
    kept_bytes_ += kMetadataBytes + record.ByteSizeLong();
  }
  check_fields(record);
}

void ResourceLimits::check_fields(const wire::Record& record) {
  check(record.header().events_size(), kMaxEvents, "events");
  check(record.lost().count(), kMaxLostAtOnce, "records lost at once");
  check(record.binary().segments_size(), kMaxSegments, "segments in a binary");
  check(std::max({record.binary().path().size(), record.mapping().name().size(),
                  record.kernel_symbol().module().size(),
                  record.kernel_layout().module().name().size()}),
        kMaxPathBytes, "bytes in a path");
  steps_ += kRecordSteps * static_cast<uint64_t>(record.tracks().tracks_size());
  if (record.has_kernel_symbol()) ++kernel_symbols_;
  if (record.has_kernel_layout()) steps_ += kFileSearchSteps + kernel_symbols_;
  if (record.has_binary()) {
    steps_ += kFileSearchSteps;
    kept_bytes_ += kBinaryBytes + record.binary().segments_size() * sizeof(wire::Segment);
  }
}

void ResourceLimits::add_sample(const wire::Sample& sample) {
  const int depth = std::max({sample.kernel_chain_size(), sample.user_chain_size(),
                              sample.wait_stack().kernel_functions_size()});
  check(depth, kMaxChainFrames, "frames in a callchain");
  steps_ += kRecordSteps + 4 * static_cast<uint64_t>(depth);
  if (sample.has_wait_stack()) kept_bytes_ += kRowBytes;
}

void ResourceLimits::add_spans(const wire::OffCpu& spans) {
  uint64_t end_ns = spans.start_ns();
  for (const wire::OffCpu::Span& span : spans.spans()) {
    steps_ += kRecordSteps / 4;
    check_time(span.duration_ns());
    check(span.duration_ns(), UINT64_MAX - end_ns, "nanoseconds that its clock has left");
    end_ns += span.duration_ns();
    check(span_us_ += span.duration_ns() / 1000, kMaxSpanUs, "microseconds in all threads");
    check(span.ran_instead_size(), kMaxRanInstead, "threads that ran during a wait");
    steps_ += kRecordSteps / 4 * static_cast<uint64_t>(span.ran_instead_size());
    for (const wire::RanInstead& other : span.ran_instead()) check_time(other.duration_ns());
  }
  check_time(spans.run_queue_ns());
}

void ResourceLimits::check_time(uint64_t elapsed_ns) const {
  check(elapsed_ns / kNsInASecond, kSecondsInTenYears, "seconds, which is ten years");
}

void ResourceLimits::check_size(const model::Profile& profile, uint64_t other_bytes) {
  for (; strings_counted_ < profile.strings.size(); ++strings_counted_) {
    kept_bytes_ += kStringBytes + 2 * profile.strings[strings_counted_].size();
  }
  uint64_t bytes = kept_bytes_ + other_bytes + profile.frames.size() * kFrameBytes +
                   profile.stacks.size() * kStackBytes + profile.threads.size() * kThreadBytes;
  for (const model::Measure& measure : profile.measures) bytes += measure.size() * kRowBytes;
  bytes += profile.spans.size() * sizeof(model::Span);
  bytes += unwind::RegionTree::bytes_in_use();
  steps_ += profile.measures.size() / 8;
  check(bytes, kMemoryBytes.after(bytes_), "bytes of memory for its size");
  check(steps_, kSteps.after(bytes_), "steps of work for its size");
}

}  // namespace flame::host::flame_file
