#include <algorithm>
#include <cmath>

#include "host/profiling/import/flame/waits.h"

namespace flame::host::flame_file {
namespace {

// Deals one thread's running time to its samples. Even shares vary least, but drift from the
// samples' times. So in a thread with spans, each gets what is nearer to it than to another.
struct RunTimeDistributor {
  struct Sample {
    uint64_t time_ns = 0;
    model::StackId stack = model::kEmptyStack;
    uint64_t ran_us = 0;  // How long the thread had run by then.
  };

  std::vector<Sample> samples;
  bool has_spans = false;
  size_t placed = 0;
  uint64_t total_us = 0;
  size_t next = 0;
  uint64_t dealt_us = 0;
  uint64_t turn_end_us = 0;     // Of the sample in hand: the end of its share,
  uint64_t sampled_end_us = 0;  // and of the part of that which it can vouch for.

  // Call it for each running row, before any is dealt.
  void place_samples(const model::Measure::Row& running) {
    const uint64_t end_ns = running.time_ns + running.weight * base::kNsPerUs;
    for (; placed < samples.size() && samples[placed].time_ns < end_ns; ++placed) {
      const uint64_t time_ns = std::max(samples[placed].time_ns, running.time_ns);
      samples[placed].ran_us = total_us + (time_ns - running.time_ns) / base::kNsPerUs;
    }
    total_us += running.weight;
  }

  void begin_turn(uint64_t period_us) {
    const auto ran_us = [&](size_t at) { return at < placed ? samples[at].ran_us : total_us; };
    ++next;
    turn_end_us = has_spans && next < samples.size()
                      ? std::max((ran_us(next - 1) + ran_us(next)) / 2, dealt_us)
                      : dealt_us + (total_us - dealt_us) / (samples.size() + 1 - next);
    const double share = static_cast<double>(period_us) * static_cast<double>(samples.size()) /
                         static_cast<double>(total_us);
    const auto turn_us = static_cast<double>(turn_end_us - dealt_us);
    sampled_end_us = share >= 1 ? turn_end_us : dealt_us + std::llround(share * turn_us);
  }

  void deal(model::Measure::Row running, uint64_t period_us, model::Measure& wall) {
    while (running.weight > 0) {
      if (dealt_us >= turn_end_us) {
        begin_turn(period_us);
        continue;
      }
      const bool is_sampled = dealt_us < sampled_end_us;
      model::Measure::Row part = running;
      part.weight =
          std::min(running.weight, (is_sampled ? sampled_end_us : turn_end_us) - dealt_us);
      if (is_sampled) part.stack = samples[next - 1].stack;
      wall.add(part);
      dealt_us += part.weight;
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
    dealers[sampled.thread[row]].samples.push_back({sampled.time_ns[row], sampled.stack[row]});
  }
  for (const model::Span& span : profile.spans) dealers[span.thread].has_spans = true;
  for (size_t row = 0; row < rest.size(); ++row) {
    if (is_running(row)) dealers[rest.thread[row]].place_samples(rest.row_at(row));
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
