#include "agent/bench/pinned_run.h"

#include <algorithm>
#include <future>
#include <mutex>

#include "agent/bench/clock.h"
#include "agent/bench/resources.h"
#include "agent/bench/user_program.h"
#include "agent/board/facts.h"
#include "agent/os/system.h"
#include "common/base/strings.h"
#include "common/probes/load_errors.h"
#include "common/probes/repeats.h"

namespace flame::agent::bench {
namespace {

struct Pace {
  double warm_up_s;
  double batch_s;  // Also how long a stop may go unnoticed.
  double least_s;
  double extra_s;  // Allowed beyond the least, for the repeats to agree.
  uint64_t clock_ns;
};
constexpr Pace kFullPace{0.5, 0.4, 2, 3, 200 * base::kNsPerMs};
constexpr Pace kQuickPace{0.06, 0.06, 0.3, 0.25, 40 * base::kNsPerMs};
constexpr int kSteadyRepeats = 5;
constexpr int kFewestRepeats = 3;
constexpr double kSteadySpread = 0.02;

double seconds(clockid_t clock = CLOCK_MONOTONIC) {
  return static_cast<double>(os::now_ns(clock)) / base::kNsPerSecond;
}

// The kernel frees a thread whose CPU goes offline, and does not bind it again.
void require_still_on(const std::vector<uint32_t>& cpus) {
  if (allowed_cpus() == cpus) return;
  throw base::Error("the probe lost its place on " + base::describe_cpus(cpus) +
                    ", as when a CPU goes offline; run it again");
}

class PinnedRun : public probes::ProbeRun {
 public:
  PinnedRun(const std::vector<uint32_t>& cpus, const wire::BoardFacts& board,
            const BenchContext& context, const std::atomic<bool>& stop, wire::ProbeResult& result)
      : cpus_(cpus), board_(board), context_(context), stop_(stop), result_(result) {}

  void run(const probes::Probe& probe);

  bool quick() const override { return context_.quick; }
  const flame::probes::ProbeSettings& settings() const override { return context_.settings; }
  probes::HostPeer* host() const override { return context_.host; }
  const std::vector<uint32_t>& cpus() const override { return cpus_; }
  const wire::BoardFacts& board() const override { return board_; }
  const wire::ClusterFacts& cluster() const override {
    return board_.clusters(cluster_of(cpus_.front()));
  }
  uint64_t memory_budget_bytes() const override { return memory_budget_bytes_; }
  std::vector<double> on_each_cpu(const std::function<void(size_t)>& work) override;
  void measure_rate(const Rate& rate, const std::function<void(size_t, uint64_t)>& work) override;
  void check(const std::string& name, const std::string& value,
             const std::string& expected) override;
  void throw_if_interrupted() const override {
    if (stop_) throw BenchInterrupted();
  }
  wire::ProbeResult& result() override { return result_; }

 private:
  const Pace& pace() const { return quick() ? kQuickPace : kFullPace; }
  int cluster_of(uint32_t cpu) const;
  wire::Conditions read_conditions();
  double run_batch(std::vector<uint64_t>& counts,
                   const std::function<void(size_t, uint64_t)>& work);

  const std::vector<uint32_t>& cpus_;
  const wire::BoardFacts& board_;
  const BenchContext& context_;
  const std::atomic<bool>& stop_;
  wire::ProbeResult& result_;
  uint64_t memory_budget_bytes_ = probe_memory_budget_bytes();
  std::atomic<uint64_t> other_threads_cpu_ns_ = 0;
  std::mutex checks_mutex_;
};

void PinnedRun::run(const probes::Probe& probe) {
  pin_this_thread(cpus_.front());
  *result_.mutable_before() = read_conditions();

  const bool unpinned = probe.placement == flame::probes::Placement::kUnpinned;
  if (unpinned) {
    confine_this_thread(cpus_);
    result_.set_threads(1);
  }

  // By thread, since a recording beside the probe is other work; but an unpinned probe starts
  // threads of its own.
  const auto own_s = [&] {
    if (unpinned) return seconds(CLOCK_PROCESS_CPUTIME_ID);
    return seconds(CLOCK_THREAD_CPUTIME_ID) + other_threads_cpu_ns_ / 1e9;
  };
  const std::optional<double> idle_before_s = idle_seconds(cpus_);
  const double own_before_s = own_s();
  const double start_s = seconds();
  context_.program ? context_.program->run(*this) : probe.run(*this);
  require_still_on(unpinned ? cpus_ : std::vector{cpus_.front()});
  const double capacity_s = (seconds() - start_s) * cpus_.size();
  const double used_s = own_s() - own_before_s + result_.program().cpu_s();
  if (const std::optional<double> idle_s = idle_seconds(cpus_); idle_s && idle_before_s) {
    const double other_s = capacity_s - used_s - (*idle_s - *idle_before_s);
    result_.set_other_load(std::clamp(other_s / capacity_s, 0.0, 1.0));
  } else {
    result_.add_notes("other load is unknown: /proc/stat could not be read");
  }

  pin_this_thread(cpus_.front());
  *result_.mutable_after() = read_conditions();
}

int PinnedRun::cluster_of(uint32_t cpu) const {
  for (int index = 0; index < board_.clusters_size(); ++index) {
    if (std::ranges::count(board_.clusters(index).cpus(), cpu) != 0) return index;
  }
  throw base::Error("CPU " + std::to_string(cpu) + " is in no cluster");
}

// All the run's cores are kept busy, since a chip may clock one busy core higher than several.
wire::Conditions PinnedRun::read_conditions() {
  std::vector<wire::ClockReading> readings(cpus_.size());
  on_each_cpu([&](size_t thread) {
    readings[thread] = measure_clock(pace().clock_ns);
    readings[thread].set_cpufreq_khz(board::current_khz(cpus_[thread]));
    readings[thread].set_cluster(cluster_of(cpus_[thread]));
  });
  wire::Conditions conditions;
  for (const wire::ClockReading& reading : readings) {
    if (std::ranges::count(conditions.clocks(), reading.cluster(), &wire::ClockReading::cluster) ==
        0) {
      *conditions.add_clocks() = reading;
    }
  }
  for (const wire::Temperature& sensor : board::read_temperatures())
    *conditions.add_temperatures() = sensor;
  return conditions;
}

std::vector<double> PinnedRun::on_each_cpu(const std::function<void(size_t)>& work) {
  throw_if_interrupted();
  std::vector<double> elapsed_s(cpus_.size());
  std::atomic<size_t> ready = 0;
  std::atomic<bool> abandoned = false;
  const auto take_part = [&](size_t thread) {
    try {
      if (thread != 0) pin_this_thread(cpus_[thread]);
    } catch (...) {
      abandoned = true;
      throw;
    }
    for (++ready; ready < cpus_.size(); std::this_thread::yield()) {
      if (abandoned) return;
    }
    const double start_s = seconds();
    work(thread);
    elapsed_s[thread] = seconds() - start_s;
    if (thread == 0) return;
    other_threads_cpu_ns_ += os::now_ns(CLOCK_THREAD_CPUTIME_ID);
    require_still_on({cpus_[thread]});
  };
  std::vector<std::future<void>> others;
  others.reserve(cpus_.size());
  try {
    for (size_t thread = 1; thread < cpus_.size(); ++thread) {
      others.push_back(std::async(std::launch::async, take_part, thread));
    }
  } catch (const std::system_error& error) {
    abandoned = true;
    throw base::errno_error("cannot start a thread for each CPU", error.code().value());
  }
  take_part(0);
  for (std::future<void>& other : others) other.get();
  throw_if_interrupted();
  return elapsed_s;
}

// Returns iterations a second. Each thread's next batch is sized apart, so that big and little
// cores finish together.
double PinnedRun::run_batch(std::vector<uint64_t>& counts,
                            const std::function<void(size_t, uint64_t)>& work) {
  const std::vector<double> elapsed_s =
      on_each_cpu([&](size_t thread) { work(thread, counts[thread]); });
  double total = 0;
  for (size_t thread = 0; thread < counts.size(); ++thread) {
    const double rate = counts[thread] / std::max(elapsed_s[thread], 1e-9);
    total += rate;
    counts[thread] = std::clamp(rate * pace().batch_s, 1.0, 100.0 * counts[thread]);
  }
  return total;
}

void PinnedRun::measure_rate(const Rate& rate, const std::function<void(size_t, uint64_t)>& work) {
  std::vector<uint64_t> counts(cpus_.size(), 1);
  const double warm_s = seconds() + pace().warm_up_s;
  for (bool growing = true; growing || seconds() < warm_s;) {
    const std::vector<uint64_t> before = counts;
    run_batch(counts, work);
    growing =
        !std::ranges::equal(counts, before, [](auto next, auto last) { return next <= 4 * last; });
  }

  wire::Measurement measurement;
  measurement.set_metric(rate.metric);
  measurement.set_unit(rate.unit);
  const double least_s = quick() ? pace().least_s : std::max(pace().least_s, rate.full_run_s);
  const double start_s = seconds();
  while (true) {
    measurement.add_repeats(rate.units_per_iteration * run_batch(counts, work));
    const double elapsed_s = seconds() - start_s;
    if (elapsed_s < least_s || measurement.repeats_size() < kFewestRepeats) continue;
    const bool agree = flame::probes::spread_of(measurement) <= kSteadySpread;
    measurement.set_unsteady(!agree);
    if (agree && measurement.repeats_size() >= kSteadyRepeats) break;
    if (elapsed_s >= least_s + pace().extra_s) break;
  }
  measurement.set_value(flame::probes::quantile(measurement, 0.5));
  *result_.add_measurements() = measurement;
}

void PinnedRun::check(const std::string& name, const std::string& value,
                      const std::string& expected) {
  const std::lock_guard lock(checks_mutex_);
  auto& checks = *result_.mutable_checks();
  const auto earlier = std::find_if(checks.begin(), checks.end(),
                                    [&](const wire::Check& check) { return check.name() == name; });
  if (earlier != checks.end() && !earlier->passed()) return;
  wire::Check& check = earlier == checks.end() ? *checks.Add() : *earlier;
  check.set_name(name);
  check.set_value(value);
  check.set_expected(expected);
  check.set_passed(value == expected);
}

}  // namespace

wire::ProbeResult run_pinned(const probes::Probe& probe, const std::vector<uint32_t>& cpus,
                             const wire::BoardFacts& board, const BenchContext& context,
                             const std::atomic<bool>& stop) {
  wire::ProbeResult result;
  result.set_probe(std::string(probe.name));
  for (const uint32_t cpu : cpus) result.add_cpus(cpu);
  try {
    PinnedRun(cpus, board, context, stop, result).run(probe);
  } catch (const std::bad_alloc&) {
    result.set_error("the agent ran out of memory");
  } catch (const std::runtime_error& error) {
    result.set_error(error.what());
    result.set_no_storage(dynamic_cast<const flame::probes::NoStorageError*>(&error) != nullptr);
  }
  if (!result.error().empty()) result.clear_measurements();
  return result;
}

}  // namespace flame::agent::bench
