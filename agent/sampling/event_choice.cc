#include "agent/sampling/event_choice.h"

#include <algorithm>
#include <ctime>

#include "agent/sampling/event_names.h"
#include "agent/sampling/refusals.h"
#include "agent/sampling/registers.h"
#include "agent/sampling/ring.h"
#include "proto/error.h"
#include "proto/recording_options.h"

namespace flame {
namespace {

constexpr uint64_t kFormatLost = 1U << 4;  // PERF_FORMAT_LOST, which headers before 6.0 lack.
constexpr uint64_t kShortestClockPeriodNs = 10'000;

std::vector<uint32_t> chosen_cpus(const wire::StartRecording& request,
                                  const std::vector<uint32_t>& online) {
  for (const uint32_t cpu : request.cpus()) {
    if (std::ranges::count(online, cpu) == 0) {
      throw Error("-C names CPU " + std::to_string(cpu) + ", which is not online; the board has " +
                  std::to_string(online.size()) + ", the last being " +
                  std::to_string(online.back()));
    }
  }
  if (request.cpus().empty()) return online;
  return {request.cpus().begin(), request.cpus().end()};
}

uint32_t stack_copy_bytes(const wire::StartRecording& request) {
  if (request.call_graph() == wire::CALL_GRAPH_FRAME_POINTER) return kFramePointerStackBytes;
  if (request.stack_copy_bytes() == 0) return kDefaultStackCopyBytes;
  return (std::min(request.stack_copy_bytes(), kMaxStackCopyBytes) + 7) / 8 * 8;
}

// cpu-clock, with everything that a recent kernel grants to root.
perf_event_attr fullest_attr(const wire::StartRecording& request) {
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
  attr.sample_regs_user = kSampledRegisters;
  attr.sample_stack_user = stack_copy_bytes(request);
  attr.exclude_callchain_user = request.call_graph() != wire::CALL_GRAPH_FRAME_POINTER;
  if (request.period() != 0) {
    // No PERF_SAMPLE_PERIOD here: with it, a software event samples every occurrence.
    attr.sample_period = request.period();
  } else {
    attr.freq = 1;
    attr.sample_freq = request.frequency_hz() != 0 ? request.frequency_hz() : kDefaultFrequencyHz;
    attr.sample_type |= PERF_SAMPLE_PERIOD;
  }
  return attr;
}

void exclude_kernel(perf_event_attr& attr) {
  attr.exclude_kernel = 1;
  attr.exclude_callchain_kernel = 1;
}

class Chooser {
 public:
  Chooser(EventPlan& plan, pid_t scope, PerfKernel& kernel)
      : plan_(plan), scope_(scope), kernel_(kernel) {}

  void check_frequency() {
    const auto limit_hz = kernel_.setting("perf_event_max_sample_rate");
    const uint64_t asked_hz = plan_.attr.freq ? plan_.attr.sample_freq : 0;
    if (!limit_hz || asked_hz <= static_cast<uint64_t>(*limit_hz)) return;
    throw Error("-F " + std::to_string(asked_hz) + " is above this kernel's limit of " +
                std::to_string(*limit_hz) +
                " Hz; lower -F, or run `sysctl -w kernel.perf_event_max_sample_rate=" +
                std::to_string(asked_hz) + "`");
  }

  // Features are tried on cpu-clock, which every kernel has, so that a PMU's refusal is never
  // mistaken for an old kernel's.
  void step_down_until_accepted() {
    while (const int code = kernel_.try_open(plan_.attr, scope_, plan_.cpus.front())) {
      if (!step_down(code)) throw Error(explain_refusal(code, scope_, kernel_));
    }
  }

  void use_default_event() {
    const EventSpec cycles = parse_event("cycles");
    const std::string problem = find_problem(cycles);
    if (problem.empty()) return use(cycles);
    use(parse_event("cpu-clock"));
    plan_.notices.push_back(
        {"event-substituted",
         "sampling cpu-clock, because " + problem +
             "; time with interrupts off is charged to the code that turns them back on" +
             (plan_.attr.freq ? "" : ", and -c counts nanoseconds")});
  }

  void use_named_event(const EventSpec& spec) {
    if (!spec.user && plan_.attr.exclude_kernel) {
      throw Error("sampling the kernel is not permitted: " + paranoid_advice(1, kernel_));
    }
    if (!spec.kernel) {
      std::erase_if(plan_.notices, [](const Notice& n) { return n.code == "no-kernel-stacks"; });
    }
    const std::string problem = find_problem(spec);
    if (!problem.empty()) throw Error(problem + "; use -e cpu-clock, which needs no counters");
    use(spec);
  }

 private:
  bool step_down(int code) {
    perf_event_attr& attr = plan_.attr;
    if ((code == EACCES || code == EPERM) && !attr.exclude_kernel) {
      exclude_kernel(attr);
      plan_.notices.push_back(
          {"no-kernel-stacks", "time in the kernel is left out: " + paranoid_advice(1, kernel_)});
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
      plan_.notices.push_back({"no-stack-copies",
                               "this kernel cannot copy user stacks (CONFIG_HAVE_PERF_REGS), so "
                               "callers come from frame pointers; build with "
                               "-fno-omit-frame-pointer"});
      return true;
    }
    return false;
  }

  perf_event_attr attr_for(const EventSpec& spec) const {
    perf_event_attr attr = plan_.attr;
    attr.type = spec.type;
    attr.config = spec.config;
    attr.exclude_user = !spec.user;
    if (!spec.kernel) exclude_kernel(attr);
    return attr;
  }

  // Every CPU is tried, since each kind of core has its own PMU. Empty if the event samples.
  std::string find_problem(const EventSpec& spec) {
    const perf_event_attr attr = attr_for(spec);
    for (const uint32_t cpu : plan_.cpus) {
      const std::string where = "CPU " + std::to_string(cpu);
      const int code = kernel_.try_open(attr, scope_, cpu);
      if (code == ENOENT || code == ENODEV) return where + " has no counter for " + spec.name;
      if (code != 0) {
        return where + " cannot sample " + spec.name + " (" + std::strerror(code) + ")";
      }
      if (spec.counts_any_code() && kernel_.is_silent(attr, cpu)) {
        return spec.name + " opens on " + where + " but never delivers a sample";
      }
    }
    return "";
  }

  void use(const EventSpec& spec) {
    if (spec.is_clock() && !plan_.attr.freq && plan_.attr.sample_period < kShortestClockPeriodNs) {
      throw Error("-c counts nanoseconds for " + spec.name + ", and the kernel's shortest is " +
                  std::to_string(kShortestClockPeriodNs) + "; raise -c, or use -F");
    }
    plan_.attr = attr_for(spec);
    plan_.name = spec.name + (spec.user == spec.kernel ? "" : spec.user ? ":u" : ":k");
  }

  EventPlan& plan_;
  pid_t scope_;
  PerfKernel& kernel_;
};

}  // namespace

EventPlan choose_event(const wire::StartRecording& request, pid_t scope,
                       const std::vector<uint32_t>& online, PerfKernel& kernel) {
  if (request.events_size() > 1) throw Error("this agent samples one event at a time");
  if (request.period() > INT64_MAX) throw Error("-c is above the kernel's longest period");
  std::optional<EventSpec> named;
  if (!request.events().empty()) named = parse_event(request.events(0));

  EventPlan plan{.attr = fullest_attr(request), .cpus = chosen_cpus(request, online)};
  Chooser chooser(plan, scope, kernel);
  chooser.check_frequency();
  chooser.step_down_until_accepted();
  if (named) {
    chooser.use_named_event(*named);
  } else {
    chooser.use_default_event();
  }
  return plan;
}

}  // namespace flame
