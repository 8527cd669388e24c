#include "host/profiling/diff/live_heap.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/profiling/diff/repeats.h"
#include "host/profiling/growth/growth.h"
#include "host/profiling/model/heap_history.h"
#include "host/support/units.h"

namespace flame::host::diff {

// By name, since perf script text keeps no more than that.
bool is_live_heap(const model::Measure& measure) {
  const model::MeasureInfo* info = model::find_measure_info(measure.name);
  return measure.unit == support::Unit::kBytes &&
         (info == &model::info_of(model::MeasureKind::kHeap) ||
          info == &model::info_of(model::MeasureKind::kLeaks));
}

bool are_live_heaps(const Both<DiffInput>& inputs) {
  return inputs[kBefore].spans == 0 && is_live_heap(*inputs[kBefore].measure) &&
         is_live_heap(*inputs[kAfter].measure);
}

void warn_of_growth_until_exit(const DiffInput& input, std::vector<std::string>& warnings) {
  for (const DiffInput& run : each_repeat(input)) {
    const std::vector<growth::Site> sites = growth::analyze_growth(*run.profile).sites;
    const auto site = std::ranges::find_if(sites, &growth::Site::grows_until_exit);
    if (site == sites.end()) continue;
    warnings.push_back(fmt::format(
        "in {}, {} keeps {} more an hour, but what a program frees as it exits is not compared; "
        "end the recording before the program, with -d",
        run.name, growth::label_of(*site), support::size_text(site->bytes_per_hour)));
    return;
  }
}

bool know_call_sites(const Both<DiffInput>& inputs) {
  return std::ranges::all_of(inputs, [](const DiffInput& input) {
    return input.measure->unit == support::Unit::kBytes &&
           (each_repeat(input).front().profile->heap ||
            input.profile->origin.format == model::SourceFormat::kPprof);
  });
}

std::vector<double> variance_per_live_byte(const model::Profile& profile) {
  std::vector<double> bytes(profile.stacks.size());
  std::vector<double> variances(profile.stacks.size());
  for (const model::HeapChange& change : profile.heap->changes) {
    bytes[change.stack] += static_cast<double>(change.bytes);
    variances[change.stack] += change.variance;
  }
  for (size_t stack = 0; stack < bytes.size(); ++stack) {
    variances[stack] = std::max(variances[stack], 0.) / std::max(bytes[stack], 1.);
  }
  return variances;
}

}  // namespace flame::host::diff
