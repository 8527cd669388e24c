#include "host/profiling/views/spike.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace flame::host::views {
namespace {

// A little less than the time over which the agent judges the condition.
constexpr uint64_t kSpikeNs = 700 * base::kNsPerMs;
constexpr double kFewestSpikeSamples = 10;
// Wherever it falls, a spike of a second fills more of one step than this.
constexpr double kBusyShareOfSpike = 0.65;
constexpr double kLeastRise = 0.3;
// A callee that has risen nearly as much says more than its caller.
constexpr double kLikeRise = 0.05;

// Each has the samples of the spike, and then those of the quiet time before it.
using SpikeAndLeadUp = std::array<double, 2>;
struct Suspect {
  SpikeAndLeadUp samples{};
  size_t callees = SIZE_MAX;  // The fewest frames below it.
};

// The spike is the first step back from the trigger. An earlier one is no part of the quiet time.
std::map<model::StackId, SpikeAndLeadUp> samples_by_stack(const model::Measure& measure,
                                                          uint64_t trigger_ns) {
  const auto step_of = [&](size_t row) { return (trigger_ns - measure.time_ns[row]) / kSpikeNs; };
  std::map<uint64_t, double> samples_in_step;
  for (size_t row = 0; row < measure.size(); ++row) {
    if (measure.time_ns[row] <= trigger_ns) ++samples_in_step[step_of(row)];
  }
  const double busy_samples = kBusyShareOfSpike * samples_in_step[0];
  std::set<uint64_t> near_earlier_spike;
  for (const auto& [step, samples] : samples_in_step) {
    if (step > 0 && samples >= busy_samples) near_earlier_spike.insert({step - 1, step, step + 1});
  }
  std::map<model::StackId, SpikeAndLeadUp> by_stack;
  for (size_t row = 0; row < measure.size(); ++row) {
    if (measure.time_ns[row] > trigger_ns) continue;
    const uint64_t step = step_of(row);
    // The spike may have begun in the step before its own.
    const bool is_quiet = step > 1 && !near_earlier_spike.contains(step);
    if (step == 0 || is_quiet) ++by_stack[measure.stack[row]][is_quiet ? 1 : 0];
  }
  return by_stack;
}

}  // namespace

std::optional<Spike> find_spike(const model::Profile& profile, const model::Trigger& trigger) {
  if (!trigger.condition.starts_with("cpu>") || profile.measures.empty()) return std::nullopt;
  const auto by_stack = samples_by_stack(profile.measures.front(), trigger.time_ns);
  SpikeAndLeadUp totals{};
  for (const auto& [leaf, samples] : by_stack) {
    for (const size_t side : {0, 1}) totals[side] += samples[side];
  }
  if (totals[0] < kFewestSpikeSamples) return std::nullopt;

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
    return suspect.samples[0] / totals[0] - suspect.samples[1] / std::max(totals[1], 1.0);
  };
  double most = 0;
  for (const auto& [name, suspect] : suspects) most = std::max(most, rise(suspect));
  if (most < kLeastRise) return std::nullopt;
  const auto& [name, found] = *std::ranges::min_element(suspects, {}, [&](const auto& entry) {
    return rise(entry.second) >= most - kLikeRise ? entry.second.callees : SIZE_MAX;
  });
  return Spike{
      .function = std::string(profile.strings[name]),
      .share = found.samples[0] / totals[0],
      .quiet_share = totals[1] > 0 ? std::optional(found.samples[1] / totals[1]) : std::nullopt,
      .from_s = base::to_seconds(trigger.time_ns - std::min(trigger.time_ns, kSpikeNs)),
      .to_s = base::to_seconds(trigger.time_ns)};
}

std::string spike_text(const Spike& spike) {
  const std::string before =
      spike.quiet_share
          ? fmt::format(", and {:.0f}% in the quiet time before", 100 * *spike.quiet_share)
          : "";
  return fmt::format("{} had {:.0f}% of the samples as it fired{}", spike.function,
                     100 * spike.share, before);
}

}  // namespace flame::host::views
