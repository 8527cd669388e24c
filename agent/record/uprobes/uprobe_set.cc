#include "agent/record/uprobes/uprobe_set.h"

#include <sys/stat.h>

#include "common/base/error.h"

namespace flame::agent::uprobes {

perf_event_attr every_hit(const perf_event_attr& sampled) {
  perf_event_attr attr{};
  attr.sample_period = 1;
  attr.sample_type = sampled.sample_type & ~uint64_t{PERF_SAMPLE_PERIOD};
  attr.sample_id_all = 1;
  attr.use_clockid = sampled.use_clockid;
  attr.clockid = sampled.clockid;
  attr.read_format = sampled.read_format;
  attr.sample_regs_user = sampled.sample_regs_user;
  attr.sample_stack_user = sampled.sample_stack_user;
  attr.exclude_callchain_kernel = 1;
  attr.exclude_callchain_user = sampled.exclude_callchain_user;
  return attr;
}

UprobeSet::UprobeSet(const perf::TracerContext& context, const Purpose& purpose,
                     const perf_event_attr& hit, std::span<const Place> places) {
  for (const Place& place : places) {
    File& file = files_[place.binary_id];
    if (!file.fd) {
      file.fd = context.catalog.open(place.binary_id);
      file.path = "/proc/self/fd/" + std::to_string(file.fd.get());
    }
    attrs_.push_back(
        as_uprobe(place.hit.value_or(hit), file.path.c_str(), place.file_offset, purpose));
  }
  if (context.scope == perf::kEveryThread) return;
  try {
    confine(context, hit, places);
  } catch (const base::Error& error) {
    group_.reset();
    why_unconfined_ = error.what();
  }
}

void UprobeSet::confine(const perf::TracerContext& context, const perf_event_attr& hit,
                        std::span<const Place> places) {
  group_.emplace();
  std::vector<perf_event_attr> attrs;
  for (const Place& place : places) {
    perf_event_attr& attr = attrs.emplace_back(place.hit.value_or(hit));
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_TRACEPOINT;
    attr.config = group_->define(files_[place.binary_id].path, place.file_offset);
  }
  attrs_ = std::move(attrs);
  const auto stopper = event_that_prevents_context_swap(context.plan.base, context.kernel,
                                                        context.plan.cpus.front());
  if (stopper) {
    attrs_.push_back(*stopper);
  } else {
    anchors_.emplace();
  }
}

std::vector<uint64_t> UprobeSet::inodes() const {
  std::vector<uint64_t> inodes;
  for (const auto& [id, file] : files_) {
    struct stat status {};
    if (::fstat(file.fd.get(), &status) == 0) inodes.push_back(status.st_ino);
  }
  return inodes;
}

void UprobeSet::follow(const perf::RingRecord& record) {
  if (anchors_) anchors_->follow(record, attrs_);
}

}  // namespace flame::agent::uprobes
