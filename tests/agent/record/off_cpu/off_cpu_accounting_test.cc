#include "agent/record/off_cpu/off_cpu_accounting.h"

#include <gtest/gtest.h>

#include <random>

#include "agent/record/off_cpu/held_stacks.h"
#include "agent/record/off_cpu/quiet_threads.h"

namespace flame::agent::off_cpu {
namespace {

using wire::OffCpu;
constexpr uint64_t kMs = 1'000'000;
constexpr uint32_t kTid = 11;

// One thread, on a board whose CPUs 0 and 1 are recorded.
class Waits : public testing::Test {
 protected:
  explicit Waits(bool has_wakeups = false)
      : accounting_({.cpus = {0, 1},
                     .has_wakeups = has_wakeups,
                     .report = std::bind_front(&Waits::take, this),
                     .describe = [](Task task, wire::OtherThread& out) { out.set_tid(task.tid); },
                     .read_run_queue_ns = [this](Task) { return kernel_count_ns_; }}) {}

  static ThreadMoment at(uint64_t time_ns, uint32_t cpu = 0) { return {10, kTid, cpu, time_ns}; }

  void fall_asleep(uint64_t time_ns, uint64_t stack_id) {
    if (stack_id != 0) accounting_.on_stack(kTid, stack_id);
    accounting_.on_switch_out(at(time_ns), false);
  }

  void sleep(uint64_t from_ns, uint64_t to_ns, uint64_t stack_id) {
    fall_asleep(from_ns, stack_id);
    accounting_.on_switch_in(at(to_ns));
  }

  void run_other(uint32_t tid, uint64_t time_ns, uint32_t cpu = 0) {
    accounting_.history().begin_turn(cpu, time_ns, Task{tid, tid});
  }

  void see(const ProcThreadState& proc_state) {
    accounting_.poll_threads(proc_state.time_ns, UINT64_MAX,
                             [&](uint32_t, uint32_t) { return proc_state; });
  }

  double ms(OffCpu::State state, uint64_t stack_id = 0) {
    return static_cast<double>(totals_ns_[{state, stack_id}]) / kMs;
  }

  OffCpu::Span last(OffCpu::State state) const {
    OffCpu::Span found;
    for (const OffCpu::Span& span : spans_) {
      if (span.state() == state) found = span;
    }
    return found;
  }

  using Shares = std::vector<std::pair<uint32_t, uint64_t>>;
  static Shares ran_instead(const OffCpu::Span& span) {
    Shares shares;
    for (const wire::RanInstead& other : span.ran_instead()) {
      shares.emplace_back(other.thread().tid(), other.duration_ns());
    }
    return shares;
  }

  void take(OffCpu& report) {
    EXPECT_EQ(report.start_ns(), end_ns_);
    run_queue_ns_ += report.run_queue_ns();
    for (const OffCpu::Span& span : report.spans()) {
      totals_ns_[{span.state(), span.stack_id()}] += span.duration_ns();
      starts_ns_.push_back(std::exchange(end_ns_, end_ns_ + span.duration_ns()));
      spans_.push_back(span);
    }
  }

  std::map<std::pair<OffCpu::State, uint64_t>, uint64_t> totals_ns_;
  uint64_t end_ns_ = 0;
  uint64_t run_queue_ns_ = 0;
  std::optional<uint64_t> kernel_count_ns_;
  std::vector<OffCpu::Span> spans_;
  std::vector<uint64_t> starts_ns_;
  OffCpuAccounting accounting_;
};

class WaitsWithWakeups : public Waits {
 protected:
  WaitsWithWakeups() : Waits(true) { accounting_.on_exec(at(0)); }

  OffCpuAccounting::Sleep wake(uint64_t time_ns, wire::Waker::Kind kind = wire::Waker::KIND_TIMER) {
    return accounting_.on_wakeup(kTid, kind, time_ns);
  }
};

TEST_F(WaitsWithWakeups, AHeldStackIsWrittenOnlyForALongWaitAndNoneIsHeldInAStorm) {
  HeldStacks held;
  held.tick(250 * kMs);
  wire::Sample sample;
  sample.set_tid(kTid);
  uint64_t time_ns = 0;
  uint64_t written = 0;
  for (int i = 0; i < 2000; ++i) {
    held.hold(sample);
    held.on_switch_out(kTid, time_ns);
    fall_asleep(time_ns += 1000, 0);
    time_ns += i == 1000 ? 20 * kMs : kMs / 2;
    held.write_those_missed(accounting_, time_ns, [&](wire::Sample&) { return ++written; });
    wake(time_ns);
    accounting_.on_switch_in(at(time_ns));
    held.on_switch_in(kTid);
  }
  accounting_.finish(time_ns);
  EXPECT_EQ(written, 1U);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 1), 20);
  EXPECT_TRUE(held.wants_more());
  held.tick(250 * kMs);
  EXPECT_FALSE(held.wants_more());
}

TEST(HeldStacks, NoneIsHeldWhereTheCopiesWouldCostTooMuch) {
  for (const uint64_t copy_ns : {5'000, 50'000}) {
    HeldStacks held;
    for (uint64_t time_ns = 0; time_ns < 250 * kMs; time_ns += kMs / 4) {
      held.on_copy(kTid, time_ns);
      held.on_switch_out(kTid, time_ns + copy_ns);
    }
    held.tick(250 * kMs);
    EXPECT_EQ(held.wants_more(), copy_ns == 5'000);
  }
}

TEST_F(Waits, TellsSleepFromPreemptionAndClosesTheLastWait) {
  accounting_.on_birth(at(0));
  accounting_.on_switch_in(at(1 * kMs));
  sleep(3 * kMs, 13 * kMs, 1);
  accounting_.on_stack(kTid, 2);
  accounting_.on_switch_out(at(15 * kMs), true);
  accounting_.report(20 * kMs, true);
  EXPECT_EQ(ms(OffCpu::STATE_PREEMPTED, 2), 5);
  accounting_.finish(100 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_RUNNABLE), 1);
  EXPECT_EQ(ms(OffCpu::STATE_RUNNING), 4);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 1), 10);
  EXPECT_EQ(ms(OffCpu::STATE_PREEMPTED, 2), 85);
  EXPECT_TRUE(last(OffCpu::STATE_PREEMPTED).unfinished());
  EXPECT_FALSE(last(OffCpu::STATE_SLEEPING).unfinished());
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
  EXPECT_TRUE(last(OffCpu::STATE_SLEEPING).unfinished());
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
  EXPECT_LT(spans_.size(), SpanList::kManySpans + 300);
}

TEST_F(Waits, AnUnusualSleepBorrowsNoStackAndIsLookedAtOnceOverdue) {
  accounting_.on_exec(at(0));
  uint64_t time_ns = 0;
  for (int round = 0; round < 100; ++round, time_ns += 10 * kMs) {
    sleep(time_ns + kMs, time_ns + 10 * kMs, round == 0 ? 1 : 0);
  }
  sleep(time_ns, time_ns + 15 * kMs, 0);
  fall_asleep(time_ns += 15 * kMs, 0);
  int looks = 0;
  for (const uint64_t age_ns : {5 * kMs, 12 * kMs, 17 * kMs}) {
    accounting_.watch_sleepers(time_ns + age_ns, std::identity{}, [&](uint32_t, uint32_t) {
      EXPECT_EQ(age_ns, 12 * kMs);
      ++looks;
      return ProcThreadState{
          .state = ProcThreadState::State::kAsleep, .stack_id = 2, .time_ns = time_ns + age_ns};
    });
  }
  accounting_.on_switch_in(at(time_ns + 18 * kMs));
  accounting_.finish(time_ns + 18 * kMs);
  EXPECT_EQ(looks, 1);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 2), 18);
  EXPECT_FALSE(last(OffCpu::STATE_SLEEPING).estimated());
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING), 3 * 9 + 15);  // Until a few have shown what is usual.
  for (const OffCpu::Span& span : std::span(spans_).subspan(2)) {
    EXPECT_EQ(span.estimated(), span.stack_id() == 1);
  }
}

TEST_F(Waits, AnUnusualSleepLendsItsStackToNoUsualOne) {
  accounting_.on_exec(at(0));
  for (uint64_t round = 0; round < 100; ++round) {
    const uint64_t stack_id = round == 50 ? 2 : round % 10 == 0;
    sleep(round * 20 * kMs, (round * 20 + (round == 50 ? 15 : 9)) * kMs, stack_id);
  }
  accounting_.finish(2000 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 2), 15);
}

TEST_F(Waits, AnUnusualSleepLendsNothingThoughTheUsualOnesHaveNoStack) {
  accounting_.on_exec(at(0));
  for (uint64_t round = 0; round < 100; ++round) {
    sleep(round * 20 * kMs, (round * 20 + (round == 50 ? 15 : 9)) * kMs, round == 50 ? 2 : 0);
  }
  accounting_.finish(2000 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 2), 15);
}

TEST_F(Waits, WithoutWakeupsASleepHasWhatRanUpToItsEndAndNoWaker) {
  accounting_.on_exec(at(0));
  fall_asleep(kMs, 1);
  run_other(70, kMs);
  run_other(0, 2 * kMs);
  run_other(80, 6 * kMs);
  run_other(kTid, 26 * kMs);
  accounting_.on_switch_in(at(26 * kMs + 1000));
  accounting_.finish(30 * kMs);
  EXPECT_EQ(ran_instead(last(OffCpu::STATE_SLEEPING)), (Shares{{80, 20 * kMs}}));
  EXPECT_FALSE(last(OffCpu::STATE_SLEEPING).has_waker());
}

TEST_F(Waits, TheKernelsRunQueueTimeCountsFromTheStartOfTheRecording) {
  kernel_count_ns_ = 500 * kMs;
  accounting_.on_found(at(0));
  for (const uint64_t time_ns : {10 * kMs, 20 * kMs}) {
    sleep(time_ns, time_ns + kMs, 1);
    kernel_count_ns_ = 500 * kMs + time_ns / 10;
    accounting_.report(time_ns + kMs, true);
  }
  EXPECT_EQ(run_queue_ns_, 2 * kMs);
}

TEST_F(WaitsWithWakeups, ASleepEndsAtItsWakeupAndTheRestNamesWhatRanOnEachQueue) {
  run_other(90, 0, 1);
  fall_asleep(kMs, 1);
  run_other(0, kMs);
  run_other(80, 6 * kMs);
  const OffCpuAccounting::Sleep sleep = wake(10 * kMs);
  EXPECT_TRUE(sleep.matters);
  EXPECT_EQ(wake(10 * kMs + 5).listed, sleep.listed);
  accounting_.on_migration(kTid, 1, 22 * kMs);
  accounting_.on_switch_in(at(25 * kMs, 1));
  accounting_.finish(30 * kMs);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 1), 9);
  EXPECT_EQ(ms(OffCpu::STATE_RUNNABLE, 1), 15);
  EXPECT_EQ(ran_instead(last(OffCpu::STATE_RUNNABLE)), (Shares{{80, 12 * kMs}, {90, 3 * kMs}}));
  EXPECT_EQ(ran_instead(last(OffCpu::STATE_SLEEPING)), Shares{});
}

TEST_F(WaitsWithWakeups, AWakeupThatOvertakesTheSwitchLeavesNoSleep) {
  wake(kMs - 1000);
  sleep(kMs, 9 * kMs, 1);
  wake(10 * kMs);  // This one it catches before leaving the CPU.
  fall_asleep(10 * kMs + 1000, 2);
  wake(20 * kMs + 1000);
  accounting_.finish(20 * kMs + 1000);
  EXPECT_EQ(ms(OffCpu::STATE_RUNNABLE, 1), 8);
  EXPECT_EQ(ms(OffCpu::STATE_SLEEPING, 2), 10);
}

TEST_F(WaitsWithWakeups, AThreadThatIsStarvedToTheEndHasTheHogNamed) {
  accounting_.on_switch_out(at(kMs), true);
  run_other(80, kMs);
  accounting_.report(500 * kMs, true);
  accounting_.finish(901 * kMs);
  EXPECT_EQ(ran_instead(last(OffCpu::STATE_PREEMPTED)), (Shares{{80, 900 * kMs}}));
}

TEST_F(WaitsWithWakeups, ASleepBorrowsOnlyFromOneThatTheSameKindOfWakerEnded) {
  for (uint64_t round = 0; round < 20; ++round) {
    fall_asleep(round * 10 * kMs, round < 19 ? 1 : 0);
    wake((round * 10 + 9) * kMs, round < 19 ? wire::Waker::KIND_TIMER : wire::Waker::KIND_THREAD);
    accounting_.on_switch_in(at((round * 10 + 9) * kMs + 1000));
  }
  accounting_.finish(200 * kMs);
  EXPECT_EQ(last(OffCpu::STATE_SLEEPING).stack_id(), 0U);
}

TEST_F(WaitsWithWakeups, EveryWaitOfAMillisecondLoopIsListed) {
  for (uint64_t round = 0; round < 2000; ++round) {
    fall_asleep(round * kMs + 100'000, 0);
    EXPECT_NE(wake(round * kMs + 990'000).listed, nullptr) << round;
    accounting_.on_switch_in(at((round + 1) * kMs));
    if (round % 250 == 0) accounting_.report(round * kMs, true);
  }
  accounting_.finish(2000 * kMs);
  EXPECT_EQ(spans_.size(), 6000U);
}

TEST_F(WaitsWithWakeups, AStormKeepsItsCountItsPercentilesAndEachLongWaitInItsPlace) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat.
  std::lognormal_distribution<double> length_ns(10.5, 0.5);
  std::vector<uint64_t> sleeps_ns;
  std::map<uint64_t, uint64_t> long_sleeps_ns;  // By start.
  uint64_t time_ns = 0;
  for (int round = 1; round <= 100'000; ++round) {
    const bool is_long = round % 2500 == 0;
    sleeps_ns.push_back(is_long ? (2 + round / 2500) * kMs
                                : static_cast<uint64_t>(length_ns(random)));
    fall_asleep(time_ns += 3000, round % 100 == 0 && !is_long ? round : 0);
    if (is_long) long_sleeps_ns[time_ns] = sleeps_ns.back();
    const OffCpuAccounting::Sleep sleep = wake(time_ns += sleeps_ns.back());
    EXPECT_TRUE(sleep.matters || !is_long);
    accounting_.on_switch_in(at(time_ns += 2000));
    if (round % 6000 == 0) accounting_.report(time_ns, true);
  }
  accounting_.finish(time_ns);
  EXPECT_LT(spans_.size(), 300'000U / 15);

  std::vector<uint64_t> told_ns;
  for (size_t i = 0; i < spans_.size(); ++i) {
    const OffCpu::Span& span = spans_[i];
    if (span.state() != OffCpu::STATE_SLEEPING) continue;
    const uint32_t count = std::max(span.merged(), 1U);
    told_ns.insert(told_ns.end(), count, span.duration_ns() / count);
    if (span.merged() != 0 || span.duration_ns() < kMs) continue;
    EXPECT_EQ(long_sleeps_ns[starts_ns_[i]], span.duration_ns());
    long_sleeps_ns.erase(starts_ns_[i]);
  }
  EXPECT_TRUE(long_sleeps_ns.empty());
  ASSERT_EQ(told_ns.size(), sleeps_ns.size());
  std::ranges::sort(told_ns);
  std::ranges::sort(sleeps_ns);
  for (const size_t rank : {50'000, 99'000, 99'900, 99'999}) {
    const auto truth_ns = static_cast<double>(sleeps_ns[rank]);
    EXPECT_NEAR(static_cast<double>(told_ns[rank]), truth_ns, truth_ns / 32) << rank;
  }
}

TEST(SpanList, AddedUpSpansAreSpreadOverTheirStretchOfTime) {
  SpanList list;
  size_t room = 0;
  for (int round = 0; round < 10'000; ++round) {
    list.add_end({OffCpu::STATE_RUNNING, 5'000}, 5'000, room);
    list.add_end({OffCpu::STATE_SLEEPING, 20'000}, 20'000, room);
  }
  OffCpu message;
  list.move_to(message);
  EXPECT_LT(message.spans_size(), 300);
  std::map<uint64_t, double> running_ms_by_tenth;
  uint64_t time_ns = 0;
  for (const OffCpu::Span& span : message.spans()) {
    if (span.state() == OffCpu::STATE_RUNNING) {
      running_ms_by_tenth[time_ns / (25 * kMs)] += static_cast<double>(span.duration_ns()) / kMs;
    }
    time_ns += span.duration_ns();
  }
  EXPECT_EQ(running_ms_by_tenth.size(), 10U);
  for (const auto& [tenth, ms] : running_ms_by_tenth) EXPECT_NEAR(ms, 5, 1.5) << tenth;
}

TEST(CpuHistory, HoldsOnlyTheLatestTurnsAndClaimsNoMore) {
  CpuHistory history;
  constexpr uint64_t kTurns = 3 * CpuHistory::kMostTurns;
  for (uint32_t turn = 0; turn < kTurns; ++turn) {
    history.begin_turn(0, turn * kMs, Task{1, 1 + turn % 2});
  }
  const CpuHistory::Stay stay;
  const std::vector<CpuHistory::Share> shares = history.ran_during(kTid, {&stay, 1}, kTurns * kMs);
  ASSERT_EQ(shares.size(), 2U);
  EXPECT_EQ(shares[0].duration_ns + shares[1].duration_ns, CpuHistory::kMostTurns * kMs);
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
