// The runner, the clock and the board's resources, with probes whose behaviour is known.

#include "agent/bench/runner.h"

#include <gmock/gmock.h>
#include <sched.h>

#include <thread>

#include "agent/bench/clock.h"
#include "agent/bench/resources.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

using Cpus = std::vector<uint32_t>;
using testing::ElementsAre;
using enum flame::probes::Placement;

struct Collected : agent::bench::BenchSink {
  explicit Collected(const std::vector<agent::probes::Probe>& probes) {
    end = agent::bench::run_bench(probes, {.quick = true}, stop, *this).end();
  }
  void on_record(const wire::BenchRecord& record) override {
    if (record.has_result()) results.push_back(record.result());
  }
  void on_progress(const wire::BenchProgress& progress) override {
    if (progress.step().starts_with("endless")) stop = true;
  }

  std::atomic<bool> stop = false;
  std::vector<wire::ProbeResult> results;
  wire::BenchEnd end;
};

TEST(Placements, AreOneCoreOfEachClusterAndThenAllThatAreAllowed) {
  wire::BoardFacts board;
  for (uint32_t cpu = 0; cpu < 6; ++cpu) {
    if (cpu % 4 == 0) board.add_clusters();
    board.mutable_clusters(cpu / 4)->add_cpus(cpu);
  }
  EXPECT_THAT(agent::bench::placements({}, board, {0, 1, 2, 3, 4, 5}),
              ElementsAre(Cpus{3}, Cpus{5}, Cpus{0, 1, 2, 3, 4, 5}));
  EXPECT_THAT(agent::bench::placements({}, board, {0, 2}), ElementsAre(Cpus{2}, Cpus{0, 2}));
  EXPECT_THAT(agent::bench::placements({}, board, {4}), ElementsAre(Cpus{4}));
  EXPECT_THAT(agent::bench::placements({.placement = kEachCluster}, board, {1, 4}),
              ElementsAre(Cpus{1}, Cpus{4}));
  EXPECT_THAT(agent::bench::placements({.placement = kUnpinned}, board, {1, 4}),
              ElementsAre(Cpus{1, 4}));
  EXPECT_EQ(base::describe_cpus({0, 1, 2, 5, 7, 8}), "CPUs 0-2,5,7-8");
}

TEST(Runner, PinsEachThreadAndKeepsAFailureFromAnyOfThem) {
  const Collected run({{"pinned", kEachClusterThenAll, [](agent::probes::ProbeRun& probe) {
                          probe.on_each_cpu([&](size_t thread) {
                            probe.check("cpus", base::describe_cpus(agent::bench::allowed_cpus()),
                                        base::describe_cpus({probe.cpus()[thread]}));
                            probe.check("sum", thread + 1 == probe.cpus().size() ? "5" : "4", "4");
                          });
                          probe.check("sum", "4", "4");
                        }}});
  EXPECT_EQ(run.results.back().cpus_size(), agent::bench::allowed_cpus().size());
  for (const wire::ProbeResult& result : run.results) {
    ASSERT_EQ(result.checks_size(), 2);
    EXPECT_TRUE(result.checks(0).passed()) << result.checks(0).value();
    EXPECT_FALSE(result.checks(1).passed());
    EXPECT_EQ(result.checks(1).value(), "5");
    EXPECT_GT(result.before().clocks(0).mhz(), 50);
    EXPECT_LT(result.after().clocks(0).mhz(), 7000);
  }
}

TEST(Runner, AddsUpTheRatesOfAllThreads) {
  const Collected run({{"sleeper", kEachClusterThenAll, [](agent::probes::ProbeRun& probe) {
                          probe.measure_rate({"naps", "naps/s", 2}, [](size_t, uint64_t count) {
                            std::this_thread::sleep_for(std::chrono::milliseconds(count));
                          });
                        }}});
  for (const wire::ProbeResult& result : run.results) {
    const wire::Measurement& naps = result.measurements(0);
    EXPECT_GE(naps.repeats_size(), 3);
    EXPECT_LE(naps.value(), 2000 * result.cpus_size());
    EXPECT_GT(naps.value(), 1100 * result.cpus_size());
  }
}

TEST(Runner, GoesOnAfterAProbeThatCannotRunAndKeepsWhatFinishedBeforeAStop) {
  const Collected run(
      {{"unable", kEachCluster, [](agent::probes::ProbeRun&) { throw base::Error("no room"); }},
       {"endless", kEachCluster, [](agent::probes::ProbeRun& probe) {
          while (true) probe.throw_if_interrupted();
        }}});
  EXPECT_TRUE(run.end.interrupted());
  ASSERT_FALSE(run.results.empty());
  EXPECT_EQ(run.results.back().error(), "no room");
}

TEST(Runner, NoticesOtherWorkOnItsCore) {
  const Collected run({{"crowded", kEachCluster, [](agent::probes::ProbeRun& probe) {
                          const std::jthread rival([](const std::stop_token& token) {
                            while (!token.stop_requested()) {
                            }
                          });
                          probe.measure_rate({}, [](size_t, uint64_t count) {
                            for (; count != 0; --count) asm volatile("");
                          });
                        }}});
  EXPECT_GT(run.results.at(0).other_load(), 0.3);
}

wire::ClockReading clock_from(const std::vector<agent::bench::ClockTrial>& trials) {
  agent::bench::ClockEstimate estimate;
  for (const agent::bench::ClockTrial& trial : trials) estimate.add(trial);
  return estimate.reading();
}

TEST(Clock, IsTheFastestTrialByACounterThatCounts) {
  const auto reading =
      clock_from({{2'000'000, 9'000'000, 2'400'000}, {2'000'000, 2'000'000, 2'400'000}});
  EXPECT_EQ(reading.method(), wire::ClockReading::METHOD_CYCLE_COUNTER);
  EXPECT_DOUBLE_EQ(reading.mhz(), 1200);
}

TEST(Clock, FallsBackToTheChainForAnAbsentSilentOrDividedCounter) {
  for (const auto cycles : std::vector<std::optional<uint64_t>>{std::nullopt, 0, 2'000'000 / 64}) {
    const auto reading = clock_from({{2'000'000, 2'000'000, cycles}});
    EXPECT_EQ(reading.method(), wire::ClockReading::METHOD_DEPENDENT_CHAIN);
    EXPECT_DOUBLE_EQ(reading.mhz(), 1000);
  }
}

TEST(Clock, IsUnknownFromTrialsTooShortToTime) {
  EXPECT_EQ(clock_from({{1000, 0, 1000}}).method(), wire::ClockReading::METHOD_NONE);
}

TEST(MemoryBudget, FollowsFreeMemoryAndTheTightestControlGroup) {
  const TempDir root;
  const auto budget_mib = [&] {
    return agent::bench::probe_memory_budget_bytes(root.path()) >> 20;
  };
  const auto mib = [](uint64_t count) { return std::to_string(count << 20) + "\n"; };
  write_file(root / "proc/meminfo", "MemFree: 9000 kB\nMemAvailable:   45056 kB\n");
  EXPECT_EQ(budget_mib(), 20);

  write_file(root / "proc/self/cgroup", "0::/jobs/agent\n");
  write_file(root / "sys/fs/cgroup/jobs/agent/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/jobs/memory.max", mib(32));
  write_file(root / "sys/fs/cgroup/jobs/memory.current", mib(20));
  write_file(root / "sys/fs/cgroup/jobs/memory.stat", "anon 1\ninactive_file " + mib(8));
  EXPECT_EQ(budget_mib(), 8);

  write_file(root / "proc/self/cgroup", "4:cpu,memory:/\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", mib(3));
  EXPECT_EQ(budget_mib(), 0);
}

}  // namespace
}  // namespace flame::test
