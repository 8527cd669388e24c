#include "agent/stress/stress.h"

#include <unistd.h>

#include <algorithm>

#include "agent/bench/clock.h"
#include "agent/bench/resources.h"
#include "agent/board/facts.h"
#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "agent/stress/loads.h"
#include "agent/stress/thermal_guard.h"
#include "common/base/strings.h"
#include "common/base/version.h"

namespace flame::agent::stress {
namespace {

constexpr uint64_t kDefaultDurationMs = 300'000;
constexpr uint64_t kReadingMs = 1000;
constexpr uint64_t kThermalCheckMs = 250;
constexpr useconds_t kTickUs = 25'000;
// Taken from one CPU of each cluster, for each reading.
constexpr uint64_t kClockNs = 20 * base::kNsPerMs;

struct LoadKind {
  std::string_view name;
  std::unique_ptr<Load> (*make)(LoadPlan&);
};
constexpr std::array<LoadKind, 4> kLoadKinds{{{"cpu", make_cpu_load},
                                              {"memory", make_memory_load},
                                              {"io", make_io_load},
                                              {"processes", make_process_load}}};

std::vector<uint32_t> choose_cpus(const wire::StartStress& request) {
  std::vector<uint32_t> cpus = bench::allowed_cpus();
  if (request.cpus().empty()) return cpus;
  for (const uint32_t cpu : request.cpus()) {
    if (std::ranges::count(cpus, cpu) != 0) continue;
    throw base::Error("the agent cannot run on CPU " + std::to_string(cpu) + "; give -C some of " +
                      base::describe_cpus(cpus));
  }
  std::erase_if(cpus, [&](uint32_t cpu) { return std::ranges::count(request.cpus(), cpu) == 0; });
  return cpus;
}

class StressRun {
 public:
  using OnRecord = std::function<void(const wire::StressRecord&)>;

  StressRun(const wire::StartStress& request, const std::string& root)
      : root_(root),
        plan_{request, choose_cpus(request), bench::probe_memory_budget_bytes(), pool_},
        guard_(request.limit_millicelsius(), root, pool_, start_) {
    make_loads(request);
    start_.set_agent_version(base::kVersion);
    *start_.mutable_board() = board::describe_board();
    *start_.mutable_board()->mutable_facts() = board::read_board_facts(root);
    start_.set_start_unix_s(std::time(nullptr));
    start_.set_duration_ms(request.duration_ms() != 0 ? request.duration_ms() : kDefaultDurationMs);
    guard_.add_temperatures(*start_.mutable_idle());
    add_clocks(*start_.mutable_idle());
    pool_.take_notes(*start_.mutable_notes());
  }

  wire::StressRecord run(const std::atomic<bool>& stop, const OnRecord& on_record) {
    wire::StressRecord record;
    *record.mutable_start() = start_;
    on_record(record);
    start_ns_ = os::now_ns();
    try {
      for (const std::unique_ptr<Load>& load : loads_) load->start(plan_);
      watch(stop, on_record);
    } catch (const std::exception& error) {
      pool_.end(wire::StressEnd::REASON_FAILED, error.what());
    }
    on_record(take_reading());
    pool_.end(wire::StressEnd::REASON_DURATION);
    *record.mutable_end() = pool_.finish();
    return record;
  }

 private:
  void make_loads(const wire::StartStress& request) {
    for (const std::string& name : request.loads()) {
      if (std::ranges::count(kLoadKinds, name, &LoadKind::name) != 0) continue;
      throw base::Error("there is no load " + name + "; there are cpu, memory, io and processes");
    }
    for (const LoadKind& kind : kLoadKinds) {
      const bool is_named = std::ranges::count(request.loads(), kind.name) != 0;
      if (!is_named && !request.loads().empty()) continue;
      try {
        loads_.push_back(kind.make(plan_));
      } catch (const base::Error& error) {
        // Many boards have nowhere to write, which need not keep the other loads from running.
        const bool is_asked_for =
            is_named || !request.directory().empty() || request.file_bytes() != 0;
        if (kind.make != make_io_load || is_asked_for) throw;
        pool_.note(std::string("the io load is left out: ") + error.what());
        continue;
      }
      loads_.back()->description.set_name(std::string(kind.name));
      *start_.add_loads() = loads_.back()->description;
    }
  }

  uint64_t elapsed_ms() const { return (os::now_ns() - start_ns_) / base::kNsPerMs; }

  // If it returns because the time is up, the loads still run, for the last reading's clock.
  void watch(const std::atomic<bool>& stop, const OnRecord& on_record) {
    uint64_t next_check_ms = 0;
    uint64_t next_reading_ms = kReadingMs;
    for (; !pool_.is_ending(); ::usleep(kTickUs)) {
      if (stop) return pool_.end(wire::StressEnd::REASON_STOPPED);
      if (elapsed_ms() >= next_check_ms) {
        guard_.check();
        next_check_ms = elapsed_ms() + kThermalCheckMs;
      }
      const uint64_t now_ms = elapsed_ms();
      if (now_ms >= start_.duration_ms() || pool_.is_ending()) return;
      if (now_ms < next_reading_ms) continue;
      on_record(take_reading());
      next_reading_ms = (elapsed_ms() / kReadingMs + 1) * kReadingMs;
    }
  }

  wire::StressRecord take_reading() {
    wire::StressRecord record;
    wire::StressReading& reading = *record.mutable_reading();
    reading.set_elapsed_ms(elapsed_ms());
    for (const std::unique_ptr<Load>& load : loads_) reading.add_work_done(load->work_done);
    guard_.add_temperatures(*reading.mutable_conditions());
    guard_.add_cooling(reading);
    if (!pool_.is_ending()) add_clocks(*reading.mutable_conditions());
    note_new_cpus();
    pool_.take_notes(*reading.mutable_notes());
    return record;
  }

  void note_new_cpus() {
    if (!plan_.request.cpus().empty()) return;
    for (const uint32_t cpu : board::online_cpus(root_)) {
      if (std::ranges::count(seen_cpus_, cpu) != 0) continue;
      seen_cpus_.push_back(cpu);
      pool_.note("CPU " + std::to_string(cpu) + " came online after the start, and has no load");
    }
  }

  // On the first loaded CPU of each cluster.
  void add_clocks(wire::Conditions& conditions) const {
    const auto& clusters = start_.board().facts().clusters();
    for (int index = 0; index < clusters.size(); ++index) {
      const auto cpu = std::ranges::find_first_of(plan_.cpus, clusters[index].cpus());
      // Some boards cool down by taking CPUs offline.
      if (cpu == plan_.cpus.end() || !os::pin_thread(0, *cpu)) continue;
      wire::ClockReading& clock = *conditions.add_clocks() = bench::measure_clock(kClockNs);
      clock.set_cluster(index);
      clock.set_cpufreq_khz(board::current_khz(*cpu, root_));
      bench::confine_this_thread(own_cpus_);
    }
  }

  std::string root_;
  std::vector<uint32_t> own_cpus_ = bench::allowed_cpus();
  std::vector<uint32_t> seen_cpus_ = board::online_cpus(root_);
  wire::StressStart start_;
  std::vector<std::unique_ptr<Load>> loads_;
  WorkerPool pool_;  // After the loads, so that its threads end before they go.
  LoadPlan plan_;
  ThermalGuard guard_;
  uint64_t start_ns_ = 0;
};

}  // namespace

wire::StressRecord run_stress(const wire::StartStress& request, const std::atomic<bool>& stop,
                              const std::function<void(const wire::StressRecord&)>& on_record,
                              const std::string& root) {
  return StressRun(request, root).run(stop, on_record);
}

}  // namespace flame::agent::stress
