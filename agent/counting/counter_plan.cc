#include "agent/counting/counter_plan.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "agent/board/facts.h"
#include "agent/os/system.h"
#include "agent/perf/event_choice.h"
#include "agent/perf/events/board_cores.h"
#include "agent/perf/events/thead_driver.h"
#include "agent/perf/refusals.h"
#include "common/base/error.h"

namespace flame::agent::counting {
namespace {

constexpr const char* kDefaultEvents[] = {"task-clock",  "context-switches", "cpu-migrations",
                                          "page-faults", "cycles",           "instructions"};
// T-Head's c900 driver hands out 29 programmable counters, and a TH1520 has only these.
constexpr int kTheadProgrammableCounters = 16;
constexpr double kMsPerNs = 1e-6;

// No exclude bit is set unless it must be, since some RISC-V PMUs refuse every one of them.
perf_event_attr counting_attr(const events::EventSpec& spec) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.disabled = 1;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  spec.apply_to(attr);
  attr.precise_ip = 0;
  return attr;
}

class Planner {
 public:
  Planner(const wire::StartRecording& request, pid_t scope, const CountingBoard& board,
          const events::BoardCores& cores, perf::PerfKernel& kernel)
      : scope_(scope),
        cores_(cores),
        kernel_(kernel),
        cpus_(perf::chosen_cpus(request, board.online)),
        has_mixed_cores_(board.has_mixed_cores),
        is_per_cpu_(scope == perf::kEveryThread || cpus_.size() < board.online.size()) {
    find_permissions();
  }

  void add(events::EventSpec spec) {
    const std::string obstacle = find_obstacle(spec);
    // The clocks ignore exclusions, so they count everything and get no :u mark.
    if (spec.is_clock()) spec.user = spec.kernel = true;
    if (is_user_only_ && obstacle.empty() && !spec.is_clock()) spec.kernel = false;

    PlannedCounter& counter = plan_.counters.emplace_back();
    counter.description.set_name(spec.full_name());
    counter.description.set_unit(spec.is_clock() ? "msec" : spec.unit);
    counter.description.set_scale(spec.is_clock() ? kMsPerNs : spec.scale);
    counter.description.set_meaning(spec.meaning);
    counter.attr = counting_attr(spec);
    counter.attr.exclude_kernel |= is_user_only_;
    counter.description.set_unsupported_reason(obstacle.empty() ? place(spec, counter) : obstacle);
    if (counter.cpus.empty()) return;
    if (const auto fixed = events::thead_driver().fixed_counter(spec.type, spec.config)) {
      fixed_counter_events_[*fixed] = spec.full_name();
    }
    programmable_events_ += takes_thead_programmable_counter(spec);
  }

  CounterPlan take_plan() { return std::move(plan_); }

 private:
  // Tested with a clock, which every kernel has, to tell a PMU's refusal from a lack of rights.
  void find_permissions() {
    plan_.clock = counting_attr(events::parse_event("task-clock"));
    int code = kernel_.try_open(plan_.clock, scope_, cpus_.front());
    if (code == EACCES || code == EPERM) {
      is_user_only_ = true;
      plan_.clock.exclude_kernel = 1;
      code = kernel_.try_open(plan_.clock, scope_, cpus_.front());
      plan_.notices.push_back({"user-only", "counts marked :u leave out the kernel: " +
                                                perf::paranoid_advice(1, kernel_)});
    }
    if (code != 0) throw base::Error(perf::explain_refusal(code, scope_, kernel_));
  }

  static bool takes_thead_programmable_counter(const events::EventSpec& spec) {
    return events::thead_driver().kind == events::TheadDriver::kC900 &&
           (spec.type == PERF_TYPE_RAW || spec.type == PERF_TYPE_HW_CACHE);
  }

  // T-Head's drivers never multiplex.
  std::string find_thead_obstacle(const events::EventSpec& spec) const {
    if (events::thead_driver().mishandles(spec.type, spec.config))
      return cores_.explain_unsafe(spec);
    const auto fixed = events::thead_driver().fixed_counter(spec.type, spec.config);
    if (fixed && fixed_counter_events_.contains(*fixed)) {
      return "it needs the same counter as " + fixed_counter_events_.at(*fixed) +
             ", and T-Head's PMU driver cannot share one; count it in another run";
    }
    if (takes_thead_programmable_counter(spec) &&
        programmable_events_ == kTheadProgrammableCounters) {
      return "no counter is left, and T-Head's PMU driver cannot share one; count it in another "
             "run";
    }
    return "";
  }

  std::string find_obstacle(const events::EventSpec& spec) const {
    if (spec.is_uncore && scope_ != perf::kEveryThread)
      return "it counts for the whole system; use -a";
    if (is_user_only_ && (events::happens_in_kernel(spec.type, spec.config) || !spec.user)) {
      return "it occurs in the kernel, where this user may not count";
    }
    // The tracepoints of system calls and uprobes do fire with user registers.
    if (!spec.kernel && spec.type == PERF_TYPE_SOFTWARE &&
        events::happens_in_kernel(spec.type, spec.config)) {
      return "it occurs in the kernel; drop the :u";
    }
    return find_thead_obstacle(spec);
  }

  // A thread's event for any CPU belongs to one PMU, and stands still on the other types of core
  // just as if it were multiplexed. Naming the CPU picks that CPU's PMU on every kernel.
  bool needs_each_cpu(const events::EventSpec& spec) const {
    const bool is_hardware = spec.type != PERF_TYPE_SOFTWARE && spec.type != PERF_TYPE_TRACEPOINT;
    return is_per_cpu_ || (has_mixed_cores_ && is_hardware);
  }

  static bool is_core_event(const events::EventSpec& spec) {
    return spec.type == PERF_TYPE_RAW && spec.meaning != wire::MEANING_AS_NAMED;
  }

  // RISC-V firmware sees an event code only when the event is scheduled. If it refuses the code
  // then, the events behind it, including cycles, stay off their counters for much of the run.
  bool gets_a_counter(const PlannedCounter& counter) {
    const uint32_t cpu = counter.cpus.front() == kAnyCpu ? cpus_.front() : counter.cpus.front();
    const std::optional<perf::Trial> trial = kernel_.run_trial(counter.attr, cpu, 0);
    return !trial || trial->error != 0 || trial->was_scheduled;
  }

  // Returns why the event opens on no CPU, or an empty string.
  std::string place(const events::EventSpec& spec, PlannedCounter& counter) {
    int refusal = ENOENT;
    std::string missing;
    for (const uint32_t cpu : needs_each_cpu(spec) ? cpus_ : std::vector{kAnyCpu}) {
      if (cpu != kAnyCpu && !spec.opens_on(cpu)) continue;
      if (const int code = kernel_.try_open(counter.attr, scope_, cpu)) {
        refusal = code;
        missing += (missing.empty() ? "" : ",") + std::to_string(cpu);
      } else {
        counter.cpus.push_back(cpu);
      }
    }
    if (counter.cpus.empty()) {
      counter.description.set_is_busy(refusal == perf::kCounterInUse);
      return explain(refusal, spec);
    }
    if (is_core_event(spec) && !gets_a_counter(counter)) {
      counter.cpus.clear();
      return "it opens but gets no counter; firmware does not allow its code, or all are in use";
    }
    if (!missing.empty()) {
      plan_.notices.push_back({"some-cpus", spec.full_name() + " leaves out CPU " + missing +
                                                ", which cannot count it; choose CPUs with -C"});
    }
    return "";
  }

  std::string explain(int code, const events::EventSpec& spec) const {
    if (code == ENOENT || code == ENODEV) return "the board has no such counter";
    if (code == perf::kCounterInUse) {
      return "another recording or program is using its counter, and this board cannot share it; "
             "count again when that has ended";
    }
    if (code == EMFILE) throw base::Error(perf::explain_refusal(code, scope_, kernel_));
    std::string refusal = std::string("the kernel refuses it (") + std::strerror(code) + ")";
    if ((code != EINVAL && code != EOPNOTSUPP) || spec.user == spec.kernel) return refusal;
    return refusal + ", as where a PMU cannot tell user mode from the kernel; " +
           (is_user_only_ ? "run flameagent as root" : "drop the :u or :k");
  }

  pid_t scope_;
  const events::BoardCores& cores_;
  perf::PerfKernel& kernel_;
  std::vector<uint32_t> cpus_;
  bool has_mixed_cores_;
  bool is_per_cpu_;
  bool is_user_only_ = false;
  std::map<uint32_t, std::string> fixed_counter_events_;
  int programmable_events_ = 0;
  CounterPlan plan_;
};

}  // namespace

CountingBoard read_counting_board(const events::EventDirs& directories) {
  const auto is_core_pmu = [&](const std::string& name) {
    return !os::read_first_line(directories.pmus + "/" + name + "/cpus").empty();
  };
  const bool has_several_pmus =
      std::ranges::count_if(os::list_dir(directories.pmus), is_core_pmu) > 1;
  return {board::online_cpus(), has_several_pmus || events::BoardCores(directories).are_mixed(),
          directories};
}

CounterPlan plan_counters(const wire::StartRecording& request, pid_t scope,
                          const CountingBoard& board, perf::PerfKernel& kernel) {
  std::vector<std::string> names(request.events().begin(), request.events().end());
  const events::BoardCores cores(board.directories);
  if (names.empty()) {
    names = cores.default_event_names();
    names.insert(names.begin(), std::begin(kDefaultEvents), std::end(kDefaultEvents));
  }
  Planner planner(request, scope, board, cores, kernel);
  for (const std::string& name : names) {
    for (const events::EventSpec& spec : events::resolve_events(name, board.directories))
      planner.add(spec);
  }
  return planner.take_plan();
}

}  // namespace flame::agent::counting
