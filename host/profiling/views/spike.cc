#include "host/profiling/views/spike.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace flame::host::views {
namespace {

// A little less than the time over which the agent judges the condition.
constexpr uint64_t kSpikeNs = 700 * base::kNsPerMs;
constexpr double kFewestSpikeSamples = 10;
constexpr double kLeastRise = 0.3;
// A callee that has risen nearly as much says more than its caller.
constexpr double kLikeRise = 0.05;

// Each has the samples of the spike, and then those before it.
using SpikeAndLeadUp = std::array<double, 2>;
struct Suspect {
  SpikeAndLeadUp samples{};
  size_t callees = SIZE_MAX;  // The fewest frames below it.
};

}  // namespace

std::string spike_text(const model::Profile& profile, const model::Trigger& trigger) {
  if (!trigger.condition.starts_with("cpu>") || profile.measures.empty()) return "";
  const model::Measure& measure = profile.measures.front();
  const uint64_t from_ns = trigger.time_ns - std::min(trigger.time_ns, kSpikeNs);
  std::map<model::StackId, SpikeAndLeadUp> by_stack;
  SpikeAndLeadUp totals{};
  for (size_t row = 0; row < measure.size(); ++row) {
    if (measure.time_ns[row] > trigger.time_ns) continue;
    const size_t side = measure.time_ns[row] < from_ns ? 1 : 0;
    ++by_stack[measure.stack[row]][side];
    ++totals[side];
  }
  if (totals[0] < kFewestSpikeSamples || totals[1] == 0) return "";

  std::map<model::StringId, Suspect> suspects;
  std::map<model::StringId, model::StackId> last_counted_in;
  for (const auto& [leaf, samples] : by_stack) {
    size_t callees = 0;
    for (model::StackId id = leaf; id != model::kEmptyStack; id = profile.stacks[id].parent) {
      const model::StringId name = profile.frames[profile.stacks[id].frame].function;
      Suspect& suspect = suspects[name];
      if (samples[0] > 0) suspect.callees = std::min(suspect.callees, callees);
      ++callees;
      if (std::exchange(last_counted_in[name], leaf) == leaf) continue;
      for (const size_t side : {0, 1}) suspect.samples[side] += samples[side];
    }
  }
  const auto rise = [&](const Suspect& suspect) {
    return suspect.samples[0] / totals[0] - suspect.samples[1] / totals[1];
  };
  double most = 0;
  for (const auto& [name, suspect] : suspects) most = std::max(most, rise(suspect));
  if (most < kLeastRise) return "";
  const auto& [name, found] = *std::ranges::min_element(suspects, {}, [&](const auto& entry) {
    return rise(entry.second) >= most - kLikeRise ? entry.second.callees : SIZE_MAX;
  });
  return fmt::format(
      "{} had {:.0f}% of the samples as it fired, and {:.0f}% before; "
      "--time {:.1f},{:.1f} shows that moment",
      profile.strings[name], 100 * found.samples[0] / totals[0], 100 * found.samples[1] / totals[1],
      base::to_seconds(from_ns), base::to_seconds(trigger.time_ns));
}

}  // namespace flame::host::views
