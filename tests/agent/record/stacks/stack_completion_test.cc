#include "agent/record/stacks/stack_completion.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "agent/board/facts.h"
#include "common/options/stack_copy.h"
#include "tests/support/process.h"
#include "tests/support/programs.h"

namespace flame::agent::stacks {
namespace {

class StackCopies : public testing::Test {
 protected:
  void SetUp() override {
    if (::geteuid() != 0 || test::run({"chrt", "-f", "1", "true"}).status != 0) {
      GTEST_SKIP() << "needs root, and a real-time priority";
    }
    request_.set_frequency_hz(999);
  }

  void start() {
    target_ = std::make_unique<test::Process>(
        test::Arguments{test::stripped_workloads() + "/large-frame", "600"});
    plan_ = perf::choose_events(request_, perf::kThisThread, board::online_cpus(), kernel_);
    plan_.sources.front().is_cpu_wide = true;
    events_ = std::make_unique<perf::EventSet>(plan_, plan_.cpus, 4 << 20, kernel_);
    completion_ = std::make_unique<StackCompletion>(
        request_, plan_, *events_, [this](uint32_t pid) { return is_target(pid); });
    events_->open_cpu_wide();
  }

  bool is_target(uint32_t pid) const { return static_cast<pid_t>(pid) == target_->pid(); }

  // Waits, for up to this many of the target's samples, until the size asked for changes.
  size_t next_area_bytes(int samples) {
    size_t bytes = options::kDefaultStackCopyBytes;
    while (samples > 0 && bytes == options::kDefaultStackCopyBytes) {
      ::usleep(20'000);
      perf::merge_rings(events_->rings(), UINT64_MAX, [&](const perf::RingRecord& record) {
        if (record.type != PERF_RECORD_SAMPLE || !is_target(perf::parse_sample_pid(record))) return;
        const perf::SampledStack stack = perf::parse_sampled_stack(record, plan_.base);
        // The kernel asks for less near the end of the address space.
        bytes = std::max(bytes, stack.area.size());
        --samples;
      });
      completion_->tick();
    }
    return bytes;
  }

  std::unique_ptr<test::Process> target_;
  wire::StartRecording request_;
  perf::PerfKernel kernel_;
  perf::EventPlan plan_;
  std::unique_ptr<perf::EventSet> events_;
  std::unique_ptr<StackCompletion> completion_;
};

TEST_F(StackCopies, GrowToHoldALargeFrame) {
  start();
  EXPECT_GT(next_area_bytes(20'000), 48'000U);
}

TEST_F(StackCopies, KeepASizeThatTheUserGave) {
  request_.set_stack_copy_bytes(options::kDefaultStackCopyBytes);
  start();
  EXPECT_EQ(next_area_bytes(400), options::kDefaultStackCopyBytes);
}

}  // namespace
}  // namespace flame::agent::stacks
