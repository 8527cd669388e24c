#include "tests/browser/latency_fixtures.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "host/profiling/model/profile_builder.h"

namespace flame::fixtures {
namespace {

namespace model = host::model;
using State = model::ThreadState;
using Names = std::vector<std::string>;

// Writes down what each thread does next. Times are in microseconds.
class Script {
 public:
  Script(LoopOptions options, uint64_t sample_period)
      : options_(std::move(options)), sample_period_(sample_period) {
    profile().measures = {{.name = "cpu-clock", .frequency_hz = 1'000'000 / sample_period},
                          model::make_measure(model::MeasureKind::kOffCpu),
                          model::make_measure(model::MeasureKind::kWall)};
    profile().scheduling.has_wakeups = options_.has_wakeups;
  }

  model::ThreadId thread(uint32_t pid, uint32_t tid, const std::string& name) {
    now_.push_back(0);
    return builder_.thread({pid, tid, text(name), text(name)});
  }

  // A name that starts with "__" is in the kernel.
  model::StackId stack(const Names& names, State state = State::kRunning) {
    model::StackId id = model::kEmptyStack;
    const auto push = [&](model::StringId name, bool kernel, bool is_mechanism) {
      const model::Frame frame{
          .function = name, .kernel = kernel, .state = state, .wait_mechanism = is_mechanism};
      id = builder_.stack(id, builder_.frame(frame));
    };
    for (const std::string& name : names) {
      push(text(name), name.starts_with("__"), name.starts_with("__"));
    }
    if (state != State::kRunning) {
      push(builder_.string(fmt::format("[{}]", model::info_of(state).name)), false, true);
    }
    return id;
  }

  uint64_t now(model::ThreadId thread) const { return now_[thread]; }

  void run(model::ThreadId thread, model::StackId in, uint64_t length) {
    const uint64_t start = std::exchange(now_[thread], now_[thread] + length);
    // As in a recording, wall time does not have a sample's stack at the sample's own time.
    const model::StackId late = std::exchange(last_run_.try_emplace(thread, in).first->second, in);
    profile().measures[2].add({start * 1'000, thread, 0, late, length});
    const uint64_t first = (start + sample_period_ - 1) / sample_period_ * sample_period_;
    for (uint64_t time = first; time < start + length; time += sample_period_) {
      profile().measures[0].add({time * 1'000, thread, 0, in, 1});
    }
  }

  void wait(model::ThreadId thread, model::StackId in, uint64_t length, model::WaitCause cause) {
    const uint64_t start_ns = std::exchange(now_[thread], now_[thread] + length) * 1'000;
    for (const size_t index : {1, 2})
      profile().measures[index].add({start_ns, thread, 0, in, length});
    model::Scheduling& scheduling = profile().scheduling;
    if (!options_.has_wakeups) cause.waker.reset();
    scheduling.waits.push_back({.start_ns = start_ns,
                                .duration_ns = length * 1'000,
                                .thread = thread,
                                .stack = in,
                                .cause = static_cast<uint32_t>(scheduling.causes.size()),
                                .state = model::state_of(profile(), in)});
    scheduling.causes.push_back(std::move(cause));
  }

  void sum_last_wait(uint32_t count) {
    profile().scheduling.waits.back().count = count;
    profile().scheduling.waits.back().has_rough_start = true;
  }

  void end_span(model::ThreadId thread, const std::string& name, uint64_t start) {
    profile().spans.push_back({start * 1'000, (now_[thread] - start) * 1'000, thread, text(name)});
  }

  model::Profile finish() {
    std::ranges::stable_sort(profile().spans, {}, &model::Span::start_ns);
    profile().origin.duration_ns = std::ranges::max(now_) * 1'000;
    if (!options_.has_waits) {
      profile().measures.resize(1);
      profile().scheduling = {};
    }
    model::check_valid(profile());
    return std::move(profile());
  }

 private:
  model::Profile& profile() { return builder_.profile(); }
  model::StringId text(const std::string& name) { return builder_.string(name + options_.suffix); }

  LoopOptions options_;
  uint64_t sample_period_;
  model::ProfileBuilder builder_;
  std::vector<uint64_t> now_;
  std::map<model::ThreadId, model::StackId> last_run_;
};

model::WaitCause woken_by(model::Waker::Kind kind) {
  return {.waker = model::Waker{.kind = kind}};
}

}  // namespace

// For 4 s, `control` wakes every 10 ms, waits 8 µs for the CPU, and runs a `cycle` of 2 ms, of
// which the first half is a `sense`. There are four exceptions:
// - The cycles at 0.25 s and every 0.5 s from then also spend 5 ms in `recalibrate`.
// - That at 1 s waits 18 ms for a lock, which `logger` holds while it waits 17 ms for the disk.
// - That at 2 s waits 15 ms for the CPU, while `canbusd`, of another process, has it.
// - That at 3 s is preempted for 3 ms.
// `stats` has nothing to do with any of it. It runs for 3.9 s, and ends in a sum of short waits.
model::Profile late_loop(const LoopOptions& options) {
  using Kind = model::Waker::Kind;
  Script script(options, 250);
  const model::ThreadId control = script.thread(10, 11, "control");
  const model::ThreadId logger = script.thread(10, 12, "logger");
  const model::ThreadId stats = script.thread(10, 13, "stats");
  const model::ThreadId canbusd = script.thread(20, 20, "canbusd");
  const Names tick{"main", "wait_for_tick", "__do_nanosleep", "__schedule"};
  for (uint64_t ms = 10; ms < 4'000; ms += 10) {
    if (script.now(control) >= ms * 1'000) continue;
    const uint64_t sleep = ms * 1'000 - script.now(control);
    const uint64_t delay = ms == 2'000 ? 15'000 : 8;
    model::WaitCause others;
    if (ms == 2'000) others.ran_instead = {{canbusd, 14'000'000}, {logger, 1'000'000}};
    if (options.has_wakeups) {
      script.wait(control, script.stack(tick, State::kSleeping), sleep, woken_by(Kind::kTimer));
      script.wait(control, script.stack(tick, State::kRunnable), delay, others);
    } else {
      script.wait(control, script.stack(tick, State::kSleeping), sleep + delay, others);
    }
    const uint64_t start = script.now(control);
    script.run(control, script.stack({"main", "read_sensors"}), 1'000);
    script.end_span(control, "sense", start);
    if (ms % 500 == 250) script.run(control, script.stack({"main", "recalibrate"}), 5'000);
    if (ms == 1'000) {
      const model::StackId release = script.stack({"log_loop", "flush_log", "__futex_wake"});
      script.wait(control,
                  script.stack({"main", "publish_state", "__futex_wait"}, State::kSleeping), 18'000,
                  {.waker = model::Waker{Kind::kThread, logger, release}});
    }
    if (ms == 3'000) {
      script.wait(control, script.stack({"main", "compute"}, State::kPreempted), 3'000,
                  {.ran_instead = {{canbusd, 3'000'000}}});
    }
    script.run(control, script.stack({"main", "compute"}), 1'000);
    script.end_span(control, "cycle", start);
  }
  const model::StackId rest = script.stack({"log_loop", "rest"}, State::kSleeping);
  const model::StackId flush = script.stack({"log_loop", "flush_log"});
  script.wait(
      logger, rest, 1'000'508,
      {.waker = model::Waker{Kind::kThread, canbusd}, .earlier_wakers = {{.kind = Kind::kTimer}}});
  script.run(logger, flush, 1'000);
  script.wait(logger, script.stack({"log_loop", "flush_log", "sync_disk"}, State::kSleeping),
              17'000, woken_by(Kind::kInterrupt));
  script.run(logger, flush, 1'000);
  script.wait(logger, rest, 4'000'000 - script.now(logger), {});
  script.run(stats, script.stack({"count_packets"}), 3'900'000);
  script.wait(stats, script.stack({"next_packet"}, State::kSleeping), 100'000, {});
  script.sum_last_wait(2'000);
  return script.finish();
}

// Eight threads, of which each wakes the next. Lengths are random, so that they compress no better
// than real ones.
model::Profile storm() {
  constexpr uint32_t kThreads = 8;
  constexpr size_t kPlaces = 16;
  Script script({}, 1'000);
  std::mt19937 random(1);
  for (uint32_t i = 0; i < kThreads; ++i) script.thread(1, 1 + i, fmt::format("worker-{}", i));
  const auto places = [&](State state) {
    std::vector<model::StackId> stacks(kPlaces);
    for (size_t i = 0; i < kPlaces; ++i) {
      stacks[i] = script.stack({"main", fmt::format("stage_{}", i)}, state);
    }
    return stacks;
  };
  const std::vector running = places(State::kRunning);
  const std::vector sleeping = places(State::kSleeping);
  const std::vector runnable = places(State::kRunnable);
  std::vector<uint64_t> span_start(kThreads);
  for (uint32_t turn = 0; turn < 500'000; ++turn) {
    const model::ThreadId thread = turn % kThreads;
    const model::ThreadId other = (turn + kThreads - 1) % kThreads;
    const size_t place = random() % kPlaces;
    const uint64_t sleep = turn % 50'021 == 50'020 ? 30'000 : 20 + random() % 400;
    const uint64_t delay = 2 + random() % 60;
    script.wait(thread, sleeping[place], sleep,
                {.waker = model::Waker{model::Waker::Kind::kThread, other, running[place]}});
    script.wait(thread, runnable[place], delay, {.ran_instead = {{other, delay * 1'000}}});
    script.run(thread, running[place], 10 + random() % 120);
    if (turn / kThreads % 4 < 3) continue;
    script.end_span(thread, "request", std::exchange(span_start[thread], script.now(thread)));
  }
  return script.finish();
}

}  // namespace flame::fixtures
