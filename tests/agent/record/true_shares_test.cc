// The parts that keep shares true: whose samples are kept, how many, and what they cannot see.

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <random>

#include "agent/os/system.h"
#include "agent/record/interrupt_meter.h"
#include "agent/record/stacks/sample_thinner.h"
#include "agent/record/target_filter.h"
#include "tests/support/process.h"

namespace flame::agent::record {
namespace {

// Above any machine's usual pids, and below the kernel's limit.
constexpr uint32_t kChild = 4'194'300, kGrandchild = 4'194'301, kStranger = 4'194'302;

class Filter : public testing::Test {
 protected:
  bool admits(uint32_t type, std::vector<uint32_t> words, uint16_t misc = 0) {
    words.resize(32);
    return filter_.admits(
        {type, misc, 0, {reinterpret_cast<const char*>(words.data()), 4 * words.size()}});
  }
  bool admits_sample(uint32_t pid) { return admits(PERF_RECORD_SAMPLE, {0, 0, 0, 0, pid, pid}); }
  bool admits_fork(uint32_t parent, uint32_t pid) {
    return admits(PERF_RECORD_FORK, {pid, parent, pid, parent});
  }

  const test::Process target_{{"sleep", "600"}};
  const uint32_t root_ = target_.pid();
  TargetFilter filter_;
};

TEST_F(Filter, FollowsDescendantsAndNoOneElse) {
  filter_.find_members({target_.pid()});
  EXPECT_TRUE(admits_fork(root_, kChild));
  EXPECT_TRUE(admits_fork(kChild, kGrandchild));
  EXPECT_FALSE(admits_fork(1, kStranger));
  for (const uint32_t pid : {root_, kChild, kGrandchild}) EXPECT_TRUE(admits_sample(pid));
  for (const uint32_t pid : {0U, 1U, kStranger, UINT32_MAX}) EXPECT_FALSE(admits_sample(pid));
  EXPECT_FALSE(admits(PERF_RECORD_COMM, {kStranger, kStranger}));
  EXPECT_FALSE(admits(PERF_RECORD_MMAP2, {kStranger, kStranger}));
  EXPECT_FALSE(admits(PERF_RECORD_EXIT, {kStranger, 1, kStranger, 1}));
}

TEST_F(Filter, KeepsAMemberThatIsExitingUntilAStrangerHasItsPid) {
  filter_.find_members({target_.pid()});
  admits_fork(root_, kChild);
  EXPECT_TRUE(admits(PERF_RECORD_EXIT, {kChild, root_, kChild, root_}));
  EXPECT_TRUE(admits_sample(kChild));
  EXPECT_FALSE(admits_fork(1, kChild));
  EXPECT_FALSE(admits_sample(kChild));
}

TEST_F(Filter, TakesACommandFromItsExec) {
  filter_.await_exec_of(kChild);
  EXPECT_FALSE(admits(PERF_RECORD_COMM, {kChild, kChild}));
  EXPECT_FALSE(admits_sample(kChild));
  EXPECT_TRUE(admits(PERF_RECORD_COMM, {kChild, kChild}, PERF_RECORD_MISC_COMM_EXEC));
  EXPECT_TRUE(admits_sample(kChild));
}

TEST_F(Filter, AfterALossKeepsOnlyWhomItCanVouchFor) {
  filter_.find_members({target_.pid()});
  admits_fork(root_, kChild);
  filter_.find_members({}, os::now_ns() + base::kNsPerSecond);
  EXPECT_TRUE(admits_sample(root_));
  EXPECT_FALSE(admits_sample(kChild));
  filter_.find_members({}, os::now_ns() - 60 * base::kNsPerSecond);
  EXPECT_FALSE(admits_sample(root_));
}

TEST_F(Filter, TakesNoChildWhoseExitMayHaveBeenLost) {
  filter_.find_members({target_.pid()});
  filter_.take_new_members(false);
  EXPECT_FALSE(admits_fork(root_, kChild));
  EXPECT_FALSE(admits_sample(kChild));
  EXPECT_TRUE(admits_sample(root_));
}

TEST(SampleThinner, KeepsOneForEachWholeAndFavoursNoPlaceInARhythm) {
  stacks::SampleThinner thinner;
  std::array<int, 10> kept{};
  int all = 0;
  for (int i = 0; i < 100'000; ++i) {
    const bool keeps = thinner.keeps(0.1);
    kept[i % 10] += keeps;
    all += keeps;
  }
  EXPECT_NEAR(all, 10'000, 1);
  for (const int count : kept) EXPECT_NEAR(count, 1000, 150);
}

TEST(SampleThinner, DropsTheBurstThatEachNewEventStartsWith) {
  stacks::SampleThinner thinner;
  int steady = 0;
  int of_bursts = 0;
  for (int i = 0; i < 1000; ++i) {
    steady += thinner.keeps(thinner.worth_of_period(i % 2 == 0 ? 9'000'000 : 11'000'000));
    for (const uint64_t period : {1, 1, 30, 900})
      of_bursts += thinner.keeps(thinner.worth_of_period(period));
  }
  EXPECT_EQ(steady, 1000);
  EXPECT_LE(of_bursts, 1);
}

// 3,000 samples, of which `percent` fall due inside a handler of 20 us.
double metered_percent(int percent, uint64_t interrupts) {
  constexpr uint64_t kPeriodNs = 10'140'137, kSamples = 3000;
  InterruptMeter meter(kPeriodNs);
  std::minstd_rand random;
  for (uint64_t i = 0; i < kSamples; ++i) {
    const uint64_t late_ns = static_cast<int>(random() % 100) < percent ? random() % 20'000 : 0;
    meter.add(i % 2, 77 + i % 2 * 5555 + 3 * i * kPeriodNs + random() % 500 + late_ns);
  }
  return 100.0 * static_cast<double>(meter.handlers_ns(interrupts)) / (kSamples * kPeriodNs);
}

TEST(InterruptMeter, TellsTheShareOfHandlersFromLateSamples) {
  EXPECT_NEAR(metered_percent(30, 450'000), 30, 4);
  EXPECT_LT(metered_percent(0, 450'000), 1);
}

TEST(InterruptMeter, BlamesNoHandlersWhereThereWereFewInterrupts) {
  EXPECT_LT(metered_percent(30, 7500), 1);
}

}  // namespace
}  // namespace flame::agent::record
