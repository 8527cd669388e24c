#include "agent/counting/counter_plan.h"

#include <gmock/gmock.h>

#include "agent/counting/counter_set.h"
#include "common/options/recording_options.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::agent::counting {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Four like cores that count everything for root, until a test says otherwise.
class CounterPlanning : public testing::Test, public perf::PerfKernel {
 protected:
  int try_open(const perf_event_attr& attr, pid_t tid, uint32_t cpu) override {
    if (!root && (tid == perf::kEveryThread || !attr.exclude_kernel)) return EACCES;
    return attr.type == PERF_TYPE_SOFTWARE ? 0 : pmu(attr, cpu);
  }
  std::optional<int64_t> setting(const std::string&) override { return 2; }

  CounterPlan plan(const options::RecordingFlags& flags, pid_t scope = perf::kThisThread) {
    return plan_counters(options::parse_recording_flags(flags), scope, board, *this);
  }
  PlannedCounter counter(const std::string& event) {
    return plan({.events = {event}}).counters.at(0);
  }
  std::string refusal(const std::string& event) {
    return counter(event).description.unsupported_reason();
  }

  std::function<int(const perf_event_attr&, uint32_t)> pmu = [](auto&, auto) { return 0; };
  CountingBoard board{.online = {0, 1, 2, 3}};
  bool root = true;
};

TEST_F(CounterPlanning, OpensEachCpuOnlyWhereItMust) {
  EXPECT_THAT(counter("cycles").cpus, ElementsAre(kAnyCpu));
  EXPECT_THAT(plan({}, perf::kEveryThread).counters[0].cpus, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(plan({.cpus = "1-2"}).counters[0].cpus, ElementsAre(1, 2));
  board.has_mixed_cores = true;
  EXPECT_THAT(counter("cycles").cpus, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(counter("page-faults").cpus, ElementsAre(kAnyCpu));
}

TEST_F(CounterPlanning, NamesTheCoresThatLackAnEvent) {
  board.has_mixed_cores = true;
  pmu = [](auto&, uint32_t cpu) { return cpu < 2 ? ENOENT : 0; };
  const CounterPlan planned = plan({.events = {"branches"}});
  EXPECT_THAT(planned.counters[0].cpus, ElementsAre(2, 3));
  EXPECT_THAT(planned.notices.at(0).text, HasSubstr("branches leaves out CPU 0,1"));
}

TEST_F(CounterPlanning, GivesAnOrdinaryUserMarkedCountsAndNoFalseZeros) {
  root = false;
  EXPECT_EQ(counter("cycles").description.name(), "cycles:u");
  EXPECT_EQ(counter("task-clock").description.name(), "task-clock");
  EXPECT_EQ(refusal("task-clock") + refusal("page-faults"), "");
  for (const char* event : {"context-switches", "cpu-migrations", "cycles:k"}) {
    EXPECT_THAT(refusal(event), HasSubstr("may not count"));
  }
  EXPECT_THAT(test::error_of([&] { plan({}, perf::kEveryThread); }),
              HasSubstr("perf_event_paranoid=0"));
}

TEST_F(CounterPlanning, CountsOnARiscvPmuThatRefusesEveryExclusion) {
  pmu = [](const perf_event_attr& attr, auto) {
    const bool excludes = attr.exclude_user || attr.exclude_kernel || attr.exclude_hv ||
                          attr.exclude_idle || attr.exclude_host || attr.exclude_guest;
    return excludes ? EINVAL : 0;
  };
  EXPECT_EQ(refusal("cycles"), "");
  EXPECT_THAT(refusal("cycles:u"), HasSubstr("drop the :u"));
  root = false;
  EXPECT_THAT(refusal("cycles"), HasSubstr("run flameagent as root"));
}

TEST(CountingBoard, HasMixedCoresWithTwoCorePmus) {
  const test::TempDir pmus;
  test::write_file(pmus / "armv8_cortex_a53/cpus", "0-3\n");
  test::write_file(pmus / "arm_dsu_0/cpumask", "0\n");
  EXPECT_FALSE(read_counting_board({.pmus = pmus.path()}).has_mixed_cores);
  test::write_file(pmus / "armv8_cortex_a72/cpus", "4-5\n");
  EXPECT_TRUE(read_counting_board({.pmus = pmus.path()}).has_mixed_cores);
}

TEST(TimeElsewhere, IsNotTakenForMultiplexing) {
  const KernelReading clock{.enabled_ns = 1000, .running_ns = 300};
  EXPECT_EQ(without_time_elsewhere({7, 1000, 300}, clock).enabled_ns, 300U);
  EXPECT_EQ(without_time_elsewhere({7, 1000, 100}, clock).enabled_ns, 300U);
  // The counter started a moment after the clock.
  EXPECT_EQ(without_time_elsewhere({7, 990, 300}, clock).enabled_ns, 300U);
}

}  // namespace
}  // namespace flame::agent::counting
