#include <algorithm>

#include "host/profiling/import/flame/waits.h"

namespace flame::host::flame_file {
namespace {

// Deals one thread's running time to its samples.
struct RunTimeDistributor {
  std::vector<model::StackId> samples;
  uint64_t undealt_us = 0;
  size_t next = 0;
  uint64_t turn_left_us = 0;     // Of the sample in hand: its even share,
  uint64_t sampled_left_us = 0;  // and the part of that which it can vouch for.

  void deal(model::Measure::Row running, uint64_t period_us, model::Measure& wall) {
    while (running.weight > 0) {
      if (turn_left_us == 0) {
        turn_left_us = undealt_us / (samples.size() - next++);
        undealt_us -= turn_left_us;
        sampled_left_us = std::min(turn_left_us, period_us);
        continue;
      }
      model::Measure::Row part = running;
      part.weight = std::min(running.weight, sampled_left_us > 0 ? sampled_left_us : turn_left_us);
      if (sampled_left_us > 0) {
        part.stack = samples[next - 1];
        sampled_left_us -= part.weight;
      }
      wall.add(part);
      turn_left_us -= part.weight;
      running.weight -= part.weight;
      running.time_ns += part.weight * base::kNsPerUs;
    }
  }
};

}  // namespace

model::Measure wall_time(const model::Profile& profile, const model::Measure& rest,
                         const model::Measure& waits, bool samples_kernel) {
  const model::Measure& sampled = profile.measures.front();
  const auto is_running = [&](size_t row) {
    return model::state_of(profile, rest.stack[row]) == model::ThreadState::kRunning;
  };
  std::vector<RunTimeDistributor> dealers(profile.threads.size());
  for (size_t row = 0; row < sampled.size(); ++row) {
    dealers[sampled.thread[row]].samples.push_back(sampled.stack[row]);
  }
  for (size_t row = 0; row < rest.size(); ++row) {
    if (is_running(row)) dealers[rest.thread[row]].undealt_us += rest.weight[row];
  }
  const uint64_t period_us =
      samples_kernel || sampled.frequency_hz == 0 ? UINT64_MAX : 1'000'000 / sampled.frequency_hz;

  model::Measure wall = waits;
  wall.name = rest.name;
  wall.kind = rest.kind;
  for (size_t row = 0; row < rest.size(); ++row) {
    RunTimeDistributor& dealer = dealers[rest.thread[row]];
    if (is_running(row) && !dealer.samples.empty()) {
      dealer.deal(rest.row_at(row), period_us, wall);
    } else {
      wall.add(rest.row_at(row));
    }
  }
  return wall;
}

}  // namespace flame::host::flame_file
