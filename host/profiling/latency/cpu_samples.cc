#include "host/profiling/latency/cpu_samples.h"

#include <algorithm>
#include <map>
#include <set>

#include "host/profiling/model/known_binaries.h"

namespace flame::host::latency {
namespace {

constexpr size_t kMostSamplesRead = 32;

// 0 unless a sample stands for a known CPU time.
uint64_t ns_per_sample(const model::Measure& measure) {
  if (measure.frequency_hz == 0) return samples_a_clock(measure) ? measure.period : 0;
  return samples_cpu_time_evenly(measure) ? base::kNsPerSecond / measure.frequency_hz : 0;
}

bool is_programs(const model::Profile& profile, const model::Frame& frame) {
  if (frame.kernel || frame.kind == model::FunctionKind::kTruncated) return false;
  if (frame.module == model::kNoModule) return true;
  const std::string& path = profile.modules[frame.module].path;
  return !model::is_toolchain_library(path) && !path.starts_with("[vdso");
}

}  // namespace

std::optional<SampledWork> sampled_work(const WaitIndex& index, model::ThreadId thread,
                                        uint64_t from_ns, uint64_t to_ns) {
  const model::Profile& profile = index.profile();
  const uint64_t each_ns = profile.measures.empty() ? 0 : ns_per_sample(profile.measures.front());
  if (each_ns == 0 || to_ns - from_ns < each_ns) return std::nullopt;
  const std::span<const WaitIndex::Sample> all = index.samples_of(index.task_of(thread));
  const std::span<const WaitIndex::Sample> samples(
      std::ranges::lower_bound(all, from_ns, {}, &WaitIndex::Sample::time_ns),
      std::ranges::lower_bound(all, to_ns, {}, &WaitIndex::Sample::time_ns));
  if (samples.size() * each_ns < (to_ns - from_ns) / 3) return std::nullopt;

  struct Seen {
    size_t samples = 0;
    size_t depth = 0;
  };
  std::map<model::StringId, Seen> functions;
  const size_t read = std::min(samples.size(), kMostSamplesRead);
  for (size_t step = 0; step < read; ++step) {
    std::set<model::StringId> counted;
    for (const model::Frame* frame :
         index.places().frames(samples[step * samples.size() / read].stack)) {
      if (!is_programs(profile, *frame) || !counted.insert(frame->function).second) continue;
      Seen& seen = functions[frame->function];
      seen = {seen.samples + 1, std::max(seen.depth, counted.size())};
    }
  }
  std::erase_if(functions, [&](const auto& entry) { return entry.second.samples <= read / 2; });
  const auto innermost =
      std::ranges::max_element(functions, {}, [](const auto& entry) { return entry.second.depth; });
  if (innermost == functions.end()) return std::nullopt;
  return SampledWork{innermost->first, samples.size()};
}

}  // namespace flame::host::latency
