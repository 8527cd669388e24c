#include "agent/record/off_cpu/off_cpu_accounting.h"

#include <gtest/gtest.h>

#include "agent/record/off_cpu/quiet_threads.h"

namespace flame::agent::off_cpu {
namespace {

using wire::OffCpu;
constexpr uint64_t kMs = 1'000'000;
constexpr uint32_t kTid = 11;

// One thread, on a board whose CPUs 0 and 1 are recorded.
class Waits : public testing::Test {
 protected:
  static ThreadMoment at(uint64_t time_ns, uint32_t cpu = 0) { return {10, kTid, cpu, time_ns}; }

  void sleep(uint64_t from_ns, uint64_t to_ns, uint64_t stack_id) {
    if (stack_id != 0) accounting_.on_stack(kTid, stack_id);
    accounting_.on_switch_out(at(from_ns), false);
    accounting_.on_switch_in(at(to_ns));
  }

  void see(const ProcThreadState& proc_state) {
    accounting_.poll_threads(proc_state.time_ns, UINT64_MAX,
                             [&](uint32_t, uint32_t) { return proc_state; });
  }

  double ms(OffCpu::State state, uint64_t stack_id = 0) {
    return static_cast<double>(totals_ns_[{state, stack_id}]) / kMs;
  }

  std::map<std::pair<OffCpu::State, uint64_t>, uint64_t> totals_ns_;
  uint64_t end_ns_ = 0;
  int spans_ = 0;
  OffCpuAccounting accounting_{
      {0, 1}, [this](OffCpu& report) {
        EXPECT_EQ(report.start_ns(), end_ns_);
        for (const OffCpu::Span& span : report.spans()) {
          totals_ns_[{span.state(), span.stack_id()}] += span.duration_ns();
          end_ns_ += span.duration_ns();
          ++spans_;
        }
      }};
};

TEST_F(Waits, TellsSleepFromPreemptionAndClosesTheLastWait) {
  accounting_.on_birth(at(0));
  accounting_.on_switch_in(at(1 * kMs));
  sleep(3 * kMs, 13 * kMs, 1);
  accounting_.on_stack(kTid, 2);
  accounting_.on_switch_out(at(15 * kMs), true);
  accounting_.report(20 * kMs, true);
  EXPECT_EQ(ms(OffCpu::STATE_PREEMPTED, 2), 5);
  accounting_.finish(100 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_PREEMPTED), 1);
  EXPECT_EQ(ms(OffCpu::STATE_RUNNING), 4);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 1), 10);
  EXPECT_EQ(ms(OffCpu::STATE_PREEMPTED, 2), 85);
}

TEST_F(Waits, TheLastSwitchOfAThreadThatHasExitedIsNoWait) {
  accounting_.on_exec(at(0));
  accounting_.on_exit(at(5 * kMs));
  accounting_.on_switch_out(at(6 * kMs), false);
  accounting_.finish(100 * kMs);
  EXPECT_EQ(end_ns_, 5 * kMs);
}

TEST_F(Waits, ALossDoesNotBecomeALongWait) {
  accounting_.on_exec(at(0));
  accounting_.on_stack(kTid, 1);
  accounting_.on_switch_out(at(1 * kMs), false);
  accounting_.on_loss(2 * kMs, 500 * kMs);
  accounting_.on_switch_in(at(600 * kMs));
  accounting_.finish(600 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 1), 1);
  EXPECT_EQ(ms(OffCpu::STATE_UNKNOWN), 598);
}

TEST_F(Waits, AThreadThatNeverSwitchesHasTheStackThatWasSeen) {
  accounting_.on_found(at(0));
  see({.state = ProcThreadState::State::kAsleep, .stack_id = 4, .time_ns = 2 * kMs});
  accounting_.finish(100 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 4), 100);
}

TEST_F(Waits, AStackSeenAfterTheThreadMovedOnIsNotUsed) {
  accounting_.on_exec(at(0));
  accounting_.on_switch_out(at(0), false);
  see({.state = ProcThreadState::State::kAsleep, .stack_id = 4, .time_ns = 9 * kMs});
  accounting_.on_switch_in(at(8 * kMs));
  accounting_.finish(10 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING), 8);
}

TEST_F(Waits, ARunnableThreadThatGetsNoTimeIsPreempted) {
  accounting_.on_found(at(0));
  for (const uint64_t time_ns : {kMs, 250 * kMs}) {
    see({.state = ProcThreadState::State::kRunnable, .cpu_ticks = 7, .time_ns = time_ns});
    accounting_.report(time_ns, true);
  }
  EXPECT_EQ(ms(OffCpu::STATE_PREEMPTED), 250);
}

TEST_F(Waits, TimeOnAnotherCpuIsNoWait) {
  accounting_.on_exec(at(0));
  accounting_.on_switch_out(at(1 * kMs), true);
  accounting_.on_switch_in(at(2 * kMs, 5));
  accounting_.on_switch_out(at(30 * kMs, 5), false);
  accounting_.finish(50 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_PREEMPTED), 1);
  EXPECT_EQ(ms(OffCpu::STATE_ELSEWHERE), 48);
}

TEST_F(Waits, AStormIsToldInFewSpansWithItsTotalsAndALongWaitExact) {
  accounting_.on_exec(at(0));
  uint64_t time_ns = 0;
  for (int round = 0; round < 10'000; ++round, time_ns += 50'000) {
    sleep(time_ns + 1'000, time_ns + 6'000, round < 5 ? 1 : 0);
    sleep(time_ns + 10'000, time_ns + 50'000, round < 5 ? 2 : 0);
  }
  sleep(time_ns, time_ns + 40 * kMs, 0);
  accounting_.finish(time_ns + 40 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 1), 50);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 2), 400);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING), 40);  // It borrows no short wait's stack.
  EXPECT_EQ(ms(OffCpu::STATE_RUNNING), 50);
  EXPECT_LT(spans_, 300);
}

TEST(SpanList, AddedUpSpansAreSpreadOverTheirStretchOfTime) {
  SpanList list;
  for (int round = 0; round < 10'000; ++round) {
    list.add_end({OffCpu::STATE_RUNNING, 5'000}, 5'000);
    list.add_end({OffCpu::STATE_SLEEPING, 20'000}, 20'000);
  }
  std::map<uint64_t, double> running_ms_by_tenth;
  uint64_t time_ns = 0;
  for (const SpanList::Span& span : list.take()) {
    if (span.state == OffCpu::STATE_RUNNING) {
      running_ms_by_tenth[time_ns / (25 * kMs)] += static_cast<double>(span.duration_ns) / kMs;
    }
    time_ns += span.duration_ns;
  }
  EXPECT_EQ(running_ms_by_tenth.size(), 10U);
  for (const auto& [tenth, ms] : running_ms_by_tenth) EXPECT_NEAR(ms, 5, 1.5) << tenth;
}

TEST(QuietThreads, HaveEventsOfTheirOwnOnlyWhileOthersAreThinned) {
  QuietThreads threads([](uint32_t) { return std::vector<base::UniqueFd>(1); });
  const auto switch_often = [&](uint32_t tid) {
    for (uint32_t i = 0; i <= QuietThreads::kMostSwitches; ++i) threads.on_switch(tid);
  };
  threads.on_switch(1);
  switch_often(2);
  EXPECT_FALSE(threads.has_events(1));
  threads.on_thinning();
  threads.on_switch(3);
  EXPECT_TRUE(threads.has_events(1));
  EXPECT_FALSE(threads.has_events(2));
  EXPECT_TRUE(threads.has_events(3));
  switch_often(3);
  EXPECT_FALSE(threads.has_events(3));
  for (int tick = 0; tick < 3; ++tick) threads.tick();
  EXPECT_FALSE(threads.has_events(1));
}

}  // namespace
}  // namespace flame::agent::off_cpu
