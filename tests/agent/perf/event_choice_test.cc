#include "agent/perf/event_choice.h"

#include <gmock/gmock.h>

#include <set>

#include "agent/perf/events/event_names.h"
#include "agent/perf/refusals.h"
#include "agent/perf/ring_size.h"
#include "agent/record/unbiased_sampling.h"
#include "common/base/error.h"
#include "common/options/recording_options.h"

namespace flame::agent::perf {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// A board with four cores that sample, a recent kernel and root, until a test says otherwise.
class EventChoice : public testing::Test, public PerfKernel {
 protected:
  int try_open(const perf_event_attr& attr, pid_t tid, uint32_t cpu) override {
    if (every_call_gives != 0) return every_call_gives;
    if (attr.read_format != 0 && before_6_0) return EINVAL;
    if (attr.sample_regs_user != 0 && lacks_registers) return EINVAL;
    const bool wants_kernel = !attr.exclude_kernel || !attr.exclude_callchain_kernel;
    if (!root && paranoid > (tid == kEveryThread ? 0 : wants_kernel ? 1 : 2)) return EACCES;
    return attr.type == PERF_TYPE_SOFTWARE ? 0 : pmu(attr, cpu);
  }
  bool is_silent(const perf_event_attr&, uint32_t cpu) override { return silent.contains(cpu); }
  std::optional<int64_t> setting(const std::string& name) override {
    if (!has_settings) return std::nullopt;
    return name == "perf_event_paranoid" ? paranoid : name == "perf_event_mlock_kb" ? 516 : 5000;
  }
  bool has_seccomp_filter() override { return seccomp; }
  std::optional<uint64_t> most_cycles_per_second(const perf_event_attr&, uint32_t cpu) override {
    return cpu < 2 ? 1'200'000'000 : 1'980'000'000;
  }
  uint64_t timer_resolution_ns() override { return tick_ns; }

  EventPlan choose(const options::RecordingFlags& flags = {}, pid_t scope = kThisThread) {
    EventPlan plan =
        choose_events(options::parse_recording_flags(flags), scope, {0, 1, 2, 3}, *this);
    record::sample_without_bias(plan, scope, *this);
    return plan;
  }
  std::string refusal(const options::RecordingFlags& flags = {}, pid_t scope = kThisThread) {
    try {
      return "accepted " + choose(flags, scope).events[0].name();
    } catch (const base::Error& error) {
      return error.what();
    }
  }
  static std::string notices(const EventPlan& plan) {
    std::string all;
    for (const output::Notice& notice : plan.notices)
      all += notice.code + ": " + notice.text + "\n";
    return all;
  }

  std::function<int(const perf_event_attr&, uint32_t)> pmu = [](auto&, auto) { return 0; };
  std::set<uint32_t> silent;
  int every_call_gives = 0;
  uint64_t tick_ns = 1;
  int paranoid = 2;
  bool root = true;
  bool before_6_0 = false;
  bool lacks_registers = false;
  bool has_settings = true;
  bool seccomp = false;
};

TEST_F(EventChoice, TakesTheClockOfEachCpuAtARateThatNoWholeSecondTimerKeepsStepWith) {
  const EventPlan plan = choose();
  EXPECT_EQ(plan.events[0].name(), "cpu-clock");
  EXPECT_EQ(plan.events[0].frequency_hz(), 99U);
  ASSERT_EQ(plan.sources.size(), 1U);
  EXPECT_TRUE(plan.sources[0].is_cpu_wide);
  EXPECT_NEAR(1e9 / plan.sources[0].attr.sample_period, 98.618, 0.001);
  EXPECT_EQ(notices(plan), "");
}

TEST_F(EventChoice, CyclesHaveOnePeriodOnEveryCoreWhichIsStated) {
  const EventPlan plan = choose({.events = {"cycles"}});
  EXPECT_EQ(plan.sources[0].attr.freq, 0U);
  EXPECT_NEAR(plan.sources[0].attr.sample_period, 20e6, 0.1e6);
  EXPECT_EQ(plan.events[0].period(), plan.sources[0].attr.sample_period);
  EXPECT_EQ(plan.events[0].frequency_hz(), 0U);
  EXPECT_EQ(plan.sources[0].attr.exclude_idle, 0U);
  EXPECT_TRUE(plan.sources.back().only_times_interrupts);
}

TEST_F(EventChoice, AnOrdinaryUserGetsEventsOfThreadsAndAFasterTwin) {
  root = false;
  const EventPlan plan = choose();
  ASSERT_EQ(plan.sources.size(), 2U);
  EXPECT_FALSE(plan.follows_every_process);
  EXPECT_NEAR(plan.sources[1].attr.sample_period, 1e6, 1e4);
  EXPECT_EQ(choose({.frequency = "999"}).sources.size(), 1U);
  paranoid = 0;
  EXPECT_TRUE(choose().follows_every_process);
}

TEST_F(EventChoice, FaultsOfOtherProcessesAreNotAskedFor) {
  EXPECT_FALSE(choose({.events = {"faults"}}).follows_every_process);
  EXPECT_FALSE(choose({.events = {"cpu-clock,faults"}}).sources.back().is_cpu_wide);
}

TEST_F(EventChoice, WithoutAFineTimerTakesCyclesOrElseTheRateOfTheTick) {
  tick_ns = 4'000'000;
  EXPECT_EQ(choose().events[0].name(), "cycles");
  silent = {2, 3};
  EXPECT_EQ(choose({.cpus = "0-1"}).events[0].name(), "cycles");
  EXPECT_EQ(choose().events[0].frequency_hz(), 99U);
  const EventPlan plan = choose({.frequency = "999"});
  EXPECT_EQ(plan.events[0].name(), "cpu-clock");
  EXPECT_EQ(plan.events[0].frequency_hz(), 250U);
  EXPECT_THAT(notices(plan), HasSubstr("CONFIG_HIGH_RES_TIMERS"));
  EXPECT_EQ(choose({.events = {"cpu-clock"}, .period = "100000"}).events[0].period(), tick_ns);
}

TEST_F(EventChoice, APeriodAloneCountsCyclesWhereEveryKindOfCoreSamplesThem) {
  EXPECT_EQ(choose({.period = "100000"}).events[0].name(), "cycles");
  pmu = [](auto&, uint32_t cpu) { return cpu < 2 ? 0 : EOPNOTSUPP; };
  EXPECT_THAT(notices(choose({.period = "100000"})),
              AllOf(HasSubstr("CPU 2 cannot sample cycles"), HasSubstr("nanoseconds")));
}

TEST_F(EventChoice, SilentCyclesAskedForByNameAreRefused) {
  silent = {0};
  EXPECT_THAT(refusal({.events = {"cycles"}}),
              AllOf(HasSubstr("never"), HasSubstr("-e cpu-clock")));
  EXPECT_EQ(choose({.events = {"r22"}}).sources[0].attr.config, 0x22U);
}

TEST_F(EventChoice, APmuThatRefusesExcludeBitsCostsNoOtherFeature) {
  root = false;
  pmu = [](const perf_event_attr& attr, auto) { return attr.exclude_kernel ? EINVAL : EOPNOTSUPP; };
  const EventPlan plan = choose({.period = "100000"});
  EXPECT_EQ(plan.events[0].name(), "cpu-clock");
  EXPECT_NE(plan.sources[0].attr.read_format, 0U);
  EXPECT_EQ(plan.sources[0].attr.sample_stack_user, options::kDefaultStackCopyBytes);
}

TEST_F(EventChoice, AnOldKernelKeepsCyclesAndStackCopies) {
  before_6_0 = true;
  const EventPlan plan = choose({.events = {"cycles"}});
  EXPECT_EQ(plan.events[0].name(), "cycles");
  EXPECT_EQ(plan.sources[0].attr.read_format, 0U);
  EXPECT_FALSE(plan.has_user_chain());
  EXPECT_EQ(notices(plan), "");
}

TEST_F(EventChoice, AKernelThatCannotCopyStacksFallsBackOnFramePointers) {
  before_6_0 = lacks_registers = true;
  const EventPlan plan = choose();
  EXPECT_TRUE(plan.has_user_chain());
  EXPECT_THAT(notices(plan), HasSubstr("no-stack-copies"));
}

TEST_F(EventChoice, UnwindingOnTheBoardNeverFallsBackOnFramePointers) {
  EXPECT_EQ(refusal({.unwind = "board"}), "accepted cpu-clock");
  lacks_registers = true;
  EXPECT_THAT(refusal({.unwind = "board"}),
              AllOf(HasSubstr("cannot copy user stacks"), HasSubstr("--unwind board")));
}

TEST_F(EventChoice, WithoutKernelAccessItGoesOnWithUserStacks) {
  root = false;
  before_6_0 = true;
  const EventPlan plan = choose();
  EXPECT_FALSE(plan.has_kernel_stacks());
  EXPECT_THAT(notices(plan), AllOf(HasSubstr("no-kernel-stacks"), HasSubstr("paranoid=1")));
  EXPECT_EQ(notices(choose({.events = {"cycles:u"}})), "");
  EXPECT_THAT(refusal({.events = {"cycles:k"}}), HasSubstr("paranoid=1"));
  EXPECT_THAT(refusal({.events = {"cs"}}), HasSubstr("paranoid=1"));
  EXPECT_THAT(refusal({}, kEveryThread), HasSubstr("paranoid=0"));
}

TEST_F(EventChoice, EachRefusalNamesItsOwnWayOut) {
  EXPECT_THAT(refusal({.frequency = "9000"}),
              AllOf(HasSubstr("5000 Hz"), HasSubstr("max_sample_rate=9000")));
  EXPECT_THAT(refusal({.cpus = "9"}), HasSubstr("CPU 9, which is not online"));
  EXPECT_THAT(refusal({.events = {"cpu-clock"}, .period = "100"}), HasSubstr("nanoseconds"));
  EXPECT_THAT(refusal({.events = {"cycels"}}), AllOf(HasSubstr("'cycels'"), HasSubstr("cycles,")));
  EXPECT_THAT(refusal({.events = {"cycles:z"}}), HasSubstr("modifier"));
  EXPECT_THAT(explain_ring_refusal(EPERM, 1 << 20, *this), HasSubstr("mlock_kb is 516"));
  EXPECT_THAT(explain_refusal(EACCES, 412, *this), HasSubstr("another user's"));
  root = false;
  paranoid = 3;
  EXPECT_THAT(refusal(),
              AllOf(HasSubstr("is 3"), HasSubstr("sysctl -w kernel.perf_event_paranoid=2")));
  every_call_gives = EMFILE;
  EXPECT_THAT(refusal(), HasSubstr("ulimit -n"));
  every_call_gives = EPERM;
  seccomp = true;
  EXPECT_THAT(refusal(), HasSubstr("seccomp"));
  every_call_gives = ENOSYS;
  has_settings = false;
  EXPECT_THAT(refusal(), HasSubstr("CONFIG_PERF_EVENTS"));
}

TEST_F(EventChoice, FaultsAreTakenOneByOneUnlessARateIsMeantForThem) {
  const EventPlan mixed =
      choose({.events = {"cpu-clock,faults", "page-faults"}, .frequency = "999"});
  ASSERT_EQ(mixed.events.size(), 2U);
  EXPECT_EQ(mixed.events[0].frequency_hz(), 999U);
  EXPECT_EQ(mixed.events[1].period(), 1U);
  EXPECT_EQ(choose({.events = {"faults"}, .period = "10"}).events[0].period(), 10U);
  EXPECT_THAT(notices(choose({.events = {"faults"}, .frequency = "99"})), HasSubstr("use -c"));
}

TEST_F(EventChoice, OffCpuPutsAnEventForProcessorTimeFirst) {
  EXPECT_EQ(choose({.events = {"faults"}, .off_cpu = true}).events[0].name(), "cpu-clock");
  EXPECT_EQ(choose({.events = {"cpu-clock"}, .off_cpu = true}).events.size(), 1U);
}

TEST_F(EventChoice, RingsFollowTheRateWithinAShareOfMemory) {
  const EventPlan fast = choose({.frequency = "999"});
  EXPECT_EQ(choose_ring_bytes(fast, 4ULL << 30), 2U << 20);
  EXPECT_EQ(choose_ring_bytes(choose({.frequency = "999", .cpus = "0"}), 4ULL << 30), 4U << 20);
  EXPECT_EQ(choose_ring_bytes(choose({.events = {"page-faults"}}), 4ULL << 30), 64U << 20);
  EXPECT_EQ(choose_ring_bytes(fast, 64 << 20), 1U << 20);
  EXPECT_EQ(choose_ring_bytes(choose(), 4ULL << 30), 1U << 20);
}

// The real trial, on two events that every kernel has: one that fires and one that never does.
TEST(PerfKernel, TellsASilentEventFromOneThatSamples) {
  PerfKernel kernel;
  perf_event_attr attr{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
  attr.exclude_kernel = 1;
  EXPECT_FALSE(kernel.is_silent(attr, sched_getcpu()));
  attr.config = PERF_COUNT_SW_DUMMY;
  EXPECT_TRUE(kernel.is_silent(attr, sched_getcpu()));
}

}  // namespace
}  // namespace flame::agent::perf
