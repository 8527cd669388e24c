#include "agent/perf/event_choice.h"

#include <algorithm>
#include <ctime>

#include "agent/os/system.h"
#include "agent/perf/events/event_names.h"
#include "agent/perf/refusals.h"
#include "agent/perf/ring.h"
#include "agent/perf/vector_length.h"
#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/options/meaning_name.h"
#include "common/options/recording_options.h"

namespace flame::agent::perf {
namespace {

constexpr uint64_t kShortestClockPeriodNs = 10'000;
// Each takes a descriptor for every thread and CPU.
constexpr size_t kMostEvents = 64;

constexpr uint64_t kFormatLost = 1U << 4;  // PERF_FORMAT_LOST, which headers before 6.0 lack.

void exclude_kernel(perf_event_attr& attr) {
  attr.exclude_kernel = 1;
  attr.exclude_callchain_kernel = 1;
}

uint32_t stack_copy_bytes(const wire::StartRecording& request) {
  if (request.stack_copy_bytes() == 0) return options::kDefaultStackCopyBytes;
  return (std::min(request.stack_copy_bytes(), options::kMaxStackCopyBytes) + 7) / 8 * 8;
}

// cpu-clock, with everything that a recent kernel grants to root.
perf_event_attr fullest_attr(const wire::StartRecording& request, bool follows_frame_pointers) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_CPU_CLOCK;
  attr.sample_type =
      kCommonSampleFields | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attr.sample_id_all = 1;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  attr.read_format = kFormatLost;
  attr.sample_regs_user = arch::kNative.sampled_mask;
  attr.sample_stack_user =
      follows_frame_pointers ? kFramePointerStackBytes : stack_copy_bytes(request);
  attr.exclude_callchain_user = !follows_frame_pointers;
  attr.sample_period = 1;
  return attr;
}

bool step_down(int code, EventPlan& plan, PerfKernel& kernel) {
  perf_event_attr& attr = plan.base;
  if ((code == EACCES || code == EPERM) && !attr.exclude_kernel) {
    exclude_kernel(attr);
    plan.notices.push_back(
        {"no-kernel-stacks", "time in the kernel is left out: " + paranoid_advice(1, kernel)});
    return true;
  }
  if (code == EINVAL && attr.read_format != 0) {
    attr.read_format = 0;
    return true;
  }
  if ((code == EINVAL || code == ENOSYS) && attr.sample_regs_user != 0) {
    attr.sample_type &= ~uint64_t{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
    attr.sample_regs_user = 0;
    attr.sample_stack_user = 0;
    attr.exclude_callchain_user = 0;
    plan.notices.push_back({"no-stack-copies",
                            "this kernel cannot copy user stacks (CONFIG_HAVE_PERF_REGS), so "
                            "callers come from frame pointers; build with "
                            "-fno-omit-frame-pointer"});
    return true;
  }
  return false;
}

// The kernel stamps records with the board's own clock, whatever the agent's namespace adds.
void require_unshifted_clock() {
  const std::string line = os::read_first_line("/proc/self/timens_offsets");
  if (line.find_first_of("123456789") == std::string::npos) return;
  throw base::Error("flameagent is in a time namespace with a shifted clock; run it outside that");
}

// A kernel cuts a stack copy at the end of user memory, and warns if that leaves a size that is no
// multiple of 8. Only a 32-bit stack pointer can be so aligned.
void require_harmless_warnings(PerfKernel& kernel) {
  if (sizeof(void*) != 4 || kernel.setting("panic_on_warn").value_or(0) == 0) return;
  throw base::Error(
      "this board panics at any kernel warning, and a 32-bit Arm kernel can give one as it copies "
      "a stack; run `sysctl -w kernel.panic_on_warn=0`");
}

// Sets `plan.base` to the most that this kernel allows, with a notice for each dropped feature.
// Features are tested on cpu-clock, which every kernel has, so that a PMU's refusal is never
// mistaken for an old kernel's.
void choose_base_event(const perf_event_attr& fullest, pid_t scope, PerfKernel& kernel,
                       EventPlan& plan) {
  require_unshifted_clock();
  require_harmless_warnings(kernel);
  plan.base = fullest;
  while (const int code = kernel.try_open(plan.base, scope, plan.cpus.front())) {
    if (!step_down(code, plan, kernel)) throw base::Error(explain_refusal(code, scope, kernel));
  }
}

// A frequency, or where that is 0 a period.
struct Rate {
  uint64_t frequency_hz = 0;
  uint64_t period = 0;
};

// Every sample has the same weight. With a frequency the kernel lengthens the period in a burst, so
// faults and tracepoints are sampled one by one unless -F can only be meant for them.
Rate rate_for(const events::EventSpec& spec, const wire::StartRecording& request,
              bool all_discrete) {
  if (spec.period != 0) return {.period = spec.period};
  if (spec.frequency_hz != 0) return {.frequency_hz = spec.frequency_hz};
  if (request.period() != 0) return {.period = request.period()};
  if (spec.is_discrete() && !(all_discrete && request.frequency_hz() != 0)) return {.period = 1};
  return {.frequency_hz =
              request.frequency_hz() ? request.frequency_hz() : options::kDefaultFrequencyHz};
}

// At a whole number of hertz, a job on a one-second timer would be sampled at the same phase every
// time. This rate is lower by the golden ratio, which spreads the samples most evenly.
uint64_t period_for(uint64_t events_per_s, uint64_t frequency_hz) {
  const auto whole_hz = static_cast<double>(frequency_hz);
  const double rate_hz =
      whole_hz - 0.381966 * std::min(1.0, whole_hz / options::kDefaultFrequencyHz);
  return static_cast<uint64_t>(static_cast<double>(events_per_s) / rate_hz);
}

bool is_software(const perf_event_attr& attr, uint64_t config) {
  return attr.type == PERF_TYPE_SOFTWARE && attr.config == config;
}

class Chooser {
 public:
  Chooser(EventPlan& plan, const std::vector<events::EventSpec>& named, pid_t scope,
          PerfKernel& kernel)
      : plan_(plan), named_(named), scope_(scope), kernel_(kernel) {}

  // The clock measures time whatever a core's speed, on every board, and takes no counter from
  // anyone. But one that fires only at a tick misses the work that each tick starts.
  void add_default_event(Rate rate) {
    check_frequency(rate);
    const events::EventSpec cycles = events::parse_event("cycles");
    // -c has no unit of its own, and counts cycles as perf's does.
    if (!has_coarse_timer() && rate.period == 0) return add(events::parse_event("cpu-clock"), rate);
    const std::string problem = find_problem(cycles, source_for(cycles, rate));
    if (problem.empty()) return add(cycles, rate);
    add(events::parse_event("cpu-clock"), rate);
    if (rate.period == 0) return;
    plan_.notices.push_back({"event-substituted", "sampling cpu-clock, because " + problem +
                                                      ", so -c counts nanoseconds"});
  }

  void add_named_event(const events::EventSpec& spec, Rate rate) {
    check_frequency(rate);
    const EventSource source = source_for(spec, rate);
    if (spec.kernel && plan_.base.exclude_kernel &&
        (!spec.user || events::happens_in_kernel(source.attr.type, source.attr.config))) {
      throw base::Error("sampling the kernel, which " + spec.full_name() +
                        " needs, is not permitted: " + paranoid_advice(1, kernel_));
    }
    if (spec.is_uncore) {
      throw base::Error(spec.name +
                        " belongs to no thread, so it has no stacks; count it with stat -a");
    }
    if (source.cpus.empty()) {
      throw base::Error(spec.name + " exists on none of the sampled CPUs; change or leave out -C");
    }
    const std::string problem = find_problem(spec, source);
    if (!problem.empty()) {
      throw base::Error(problem +
                        "; use -e cpu-clock, which needs no counters, or see `flamehost list`");
    }
    add(spec, rate);
    if (spec.varies_by_core() && spec.meaning != wire::MEANING_AS_NAMED) {
      plan_.notices.push_back(
          {"event-meaning",
           (spec.meaning == wire::MEANING_UNKNOWN
                ? "what " + spec.name +
                      " counts on this board is up to its firmware, and is not known"
                : "on this board " + spec.name + " counts " + options::meaning_name(spec.meaning)) +
               "; `flamehost list BOARD` shows the core's own events"});
    }
    if (spec.is_discrete() && rate.period == 0) {
      plan_.notices.push_back(
          {"uneven-samples", "with a frequency, a sample of " + spec.name +
                                 " represents more events in a burst, so bursts look too small; "
                                 "use -c instead of -F"});
    }
  }

 private:
  bool has_coarse_timer() { return kernel_.timer_resolution_ns() > kShortestClockPeriodNs; }

  // Returns the rate that the clock will really have.
  Rate fit_to_timer(Rate rate) {
    if (!has_coarse_timer()) return rate;
    const uint64_t tick_ns = kernel_.timer_resolution_ns();
    const uint64_t tick_hz = (base::kNsPerSecond + tick_ns / 2) / tick_ns;
    const bool is_too_fast = rate.period != 0 ? rate.period < tick_ns : rate.frequency_hz > tick_hz;
    plan_.notices.push_back(
        {"coarse-timer",
         "this kernel has no high-resolution timers, so it samples only at its ticks, " +
             std::to_string(tick_hz) + " times a second" +
             (is_too_fast ? " and no faster" : " at most") +
             ", and misses work that starts at one tick and ends before the next; build it with "
             "CONFIG_HIGH_RES_TIMERS=y"});
    if (!is_too_fast) return rate;
    return rate.period != 0 ? Rate{.period = tick_ns} : Rate{.frequency_hz = tick_hz};
  }

  // Under a frequency the kernel starts each thread at a period of 1, and shortens the period on a
  // CPU that is mostly idle, so its samples would represent very different amounts of work. Returns
  // the rate to state.
  Rate fix_period(const events::EventSpec& spec, Rate rate, EventSource& source) {
    if (spec.is_clock() && rate.period != 0) source.period_ns = rate.period;
    if (rate.period != 0) return rate;
    uint64_t events_per_s = spec.is_clock() ? base::kNsPerSecond : 0;
    for (const uint32_t cpu : spec.is_clock() ? std::vector<uint32_t>() : source.cpus) {
      events_per_s =
          std::max(events_per_s, kernel_.most_cycles_per_second(source.attr, cpu).value_or(0));
    }
    if (events_per_s == 0) return rate;
    source.attr.freq = 0;
    source.attr.sample_period = std::max<uint64_t>(period_for(events_per_s, rate.frequency_hz), 1);
    source.attr.sample_type &= ~uint64_t{PERF_SAMPLE_PERIOD};
    source.period_ns = period_for(base::kNsPerSecond, rate.frequency_hz);
    // Cycles come at that frequency only at the highest clock.
    return spec.is_clock() ? rate : Rate{.period = source.attr.sample_period};
  }

  void check_frequency(Rate rate) {
    const auto limit_hz = kernel_.setting("perf_event_max_sample_rate");
    if (!limit_hz || rate.frequency_hz <= static_cast<uint64_t>(*limit_hz)) return;
    const std::string asked = std::to_string(rate.frequency_hz);
    throw base::Error(
        "-F " + asked + " is above this kernel's limit of " + std::to_string(*limit_hz) +
        " Hz; lower -F, or run `sysctl -w kernel.perf_event_max_sample_rate=" + asked + "`");
  }

  EventSource source_for(const events::EventSpec& spec, Rate rate) const {
    EventSource source{.attr = plan_.base, .event = static_cast<uint32_t>(plan_.events.size())};
    perf_event_attr& attr = source.attr;
    spec.apply_to(attr);
    if (!spec.kernel) exclude_kernel(attr);
    attr.freq = rate.period == 0;
    attr.sample_period = attr.freq ? rate.frequency_hz : rate.period;
    // With this field a software event samples once an occurrence, whatever its period. Without
    // it, a tracepoint that counts nanoseconds would give a sample for each.
    if (attr.freq || (attr.type == PERF_TYPE_TRACEPOINT && rate.period == 1)) {
      attr.sample_type |= PERF_SAMPLE_PERIOD;
    }
    for (const uint32_t cpu : plan_.cpus) {
      if (spec.opens_on(cpu)) source.cpus.push_back(cpu);
    }
    return source;
  }

  // Every CPU is tried, since each kind of core has its own PMU. Empty if the event samples.
  std::string find_problem(const events::EventSpec& spec, const EventSource& source) {
    const perf_event_attr& attr = source.attr;
    for (const uint32_t cpu : source.cpus) {
      const std::string where = "CPU " + std::to_string(cpu);
      const int code = kernel_.try_open(attr, scope_, cpu);
      if (code == ENOENT || code == ENODEV) return where + " has no counter for " + spec.name;
      if (code == kCounterInUse)
        return "another recording or program is using the counter for " + spec.name;
      if (code != 0) {
        return where + " cannot sample " + spec.name + " (" + std::strerror(code) + ")";
      }
      if (spec.counts_any_code() && kernel_.is_silent(attr, cpu)) {
        return spec.name + " opens on " + where + " but never delivers a sample";
      }
      if (spec.is_discrete()) break;  // The same on all CPUs, and a tracepoint is slow to close.
    }
    return "";
  }

  void add(const events::EventSpec& spec, Rate rate) {
    if (spec.is_clock() && rate.period != 0 && rate.period < kShortestClockPeriodNs) {
      throw base::Error("-c counts nanoseconds for " + spec.name +
                        ", and the kernel's shortest is " + std::to_string(kShortestClockPeriodNs) +
                        "; raise -c, or use -F");
    }
    if (spec.is_clock()) rate = fit_to_timer(rate);
    EventSource source = source_for(spec, rate);
    if (spec.measures_cpu_time()) rate = fix_period(spec, rate, source);
    ask_for_vector_length(source, scope_, kernel_);
    // page-faults fires before the page is there, so a fault on the stack leaves no stack to copy.
    // Minor and major faults fire afterwards, and together are all the faults that succeed.
    if (is_software(source.attr, PERF_COUNT_SW_PAGE_FAULTS) && rate.period != 0 &&
        !names_a_kind_of_fault()) {
      source.attr.config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
      plan_.sources.push_back(source);
      source.attr.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ;
    }
    plan_.sources.push_back(source);
    wire::Event& event = plan_.events.emplace_back();
    event.set_name(spec.full_name());
    event.set_frequency_hz(rate.frequency_hz);
    event.set_period(rate.period);
  }

  // Some kernels fill in one sample, id included, for all the software events of one kind.
  bool names_a_kind_of_fault() const {
    return std::ranges::any_of(named_, [](const events::EventSpec& spec) {
      return spec.type == PERF_TYPE_SOFTWARE && (spec.config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                 spec.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    });
  }

  EventPlan& plan_;
  const std::vector<events::EventSpec>& named_;
  pid_t scope_;
  PerfKernel& kernel_;
};

// Each once, however often it is named.
std::vector<events::EventSpec> named_events(const wire::StartRecording& request) {
  std::vector<events::EventSpec> specs;
  for (const std::string& text : request.events()) {
    for (events::EventSpec& spec : events::parse_events(text)) {
      if (std::ranges::count(specs, spec.full_name(), &events::EventSpec::full_name) == 0) {
        specs.push_back(std::move(spec));
      }
    }
  }
  if (specs.size() > kMostEvents) {
    throw base::Error("-e names " + std::to_string(specs.size()) +
                      " events, and a recording takes " + std::to_string(kMostEvents) +
                      "; name fewer");
  }
  return specs;
}

// A RISC-V kernel follows user frame pointers with page faults enabled. Outside an interrupt it
// then handles a fault, which deadlocks if it holds a lock, as it does in the scheduler.
bool may_hang_following_frame_pointers(const wire::StartRecording& request,
                                       const std::vector<events::EventSpec>& named) {
  return arch::kNativeArch == arch::Arch::kRiscv64 &&
         (request.off_cpu() || uses_uprobes(request) ||
          std::ranges::any_of(named, &events::EventSpec::is_discrete));
}

}  // namespace

std::vector<uint32_t> chosen_cpus(const wire::StartRecording& request,
                                  const std::vector<uint32_t>& online) {
  for (const uint32_t cpu : request.cpus()) {
    if (std::ranges::count(online, cpu) == 0) {
      throw base::Error("-C names CPU " + std::to_string(cpu) +
                        ", which is not online; the board has " + std::to_string(online.size()) +
                        ", and the last is " + std::to_string(online.back()));
    }
  }
  if (request.cpus().empty()) return online;
  return {request.cpus().begin(), request.cpus().end()};
}

bool uses_uprobes(const wire::StartRecording& request) {
  return request.has_spans() || !request.alloc().uprobes().empty();
}

bool EventSource::is_on(uint32_t cpu) const {
  return std::ranges::count(cpus, cpu) != 0;
}

bool EventPlan::has_per_thread_sources() const {
  return !std::ranges::all_of(sources, &EventSource::is_cpu_wide);
}

bool EventPlan::has_kernel_stacks() const {
  return std::ranges::any_of(
      sources, [](const EventSource& source) { return !source.attr.exclude_callchain_kernel; });
}

EventPlan choose_events(const wire::StartRecording& request, pid_t scope,
                        const std::vector<uint32_t>& online, PerfKernel& kernel) {
  if (request.period() > INT64_MAX) throw base::Error("-c is above the kernel's longest period");
  const std::vector<events::EventSpec> named = named_events(request);
  EventPlan plan{.cpus = chosen_cpus(request, online)};
  bool follows_frame_pointers = request.call_graph() == wire::CALL_GRAPH_FRAME_POINTER;
  if (follows_frame_pointers && may_hang_following_frame_pointers(request, named)) {
    follows_frame_pointers = false;
    plan.notices.push_back(
        {"call-graph-substituted",
         "using --call-graph dwarf, because a RISC-V kernel can hang if it "
         "follows frame pointers at a switch, a fault, a tracepoint or a uprobe"});
  }
  choose_base_event(fullest_attr(request, follows_frame_pointers), scope, kernel, plan);
  // The kernel's walk sends whatever words the frame pointer leads to.
  if (request.unwind() != wire::UNWIND_HOST && plan.has_user_chain()) {
    throw base::Error(
        "this kernel cannot copy user stacks (CONFIG_HAVE_PERF_REGS), which --unwind board needs; "
        "leave it out to follow frame pointers, which may send words of the stack");
  }
  Chooser chooser(plan, named, scope, kernel);

  if (named.empty()) {
    chooser.add_default_event(rate_for({}, request, false));
    return plan;
  }
  // The wall view also needs stacks for the time on the CPU.
  if (request.off_cpu() && std::ranges::none_of(named, &events::EventSpec::measures_cpu_time)) {
    chooser.add_default_event({.frequency_hz = options::kDefaultFrequencyHz});
  }
  const bool all_discrete = std::ranges::all_of(named, &events::EventSpec::is_discrete);
  for (const events::EventSpec& spec : named) {
    chooser.add_named_event(spec, rate_for(spec, request, all_discrete));
  }
  if (std::ranges::none_of(named, &events::EventSpec::kernel)) {
    std::erase_if(plan.notices,
                  [](const output::Notice& n) { return n.code == "no-kernel-stacks"; });
  }
  return plan;
}

}  // namespace flame::agent::perf
