#include "agent/record/off_cpu/wakers.h"

#include <gtest/gtest.h>

#include <fstream>

#include "agent/perf/registers.h"
#include "common/base/error.h"
#include "common/base/nanoseconds.h"
#include "tests/support/files.h"

namespace flame::agent::off_cpu {
namespace {

constexpr uint32_t kTargetPid = 10;
constexpr uint32_t kSleeper = 11;
constexpr uint32_t kSibling = 12;
constexpr uint32_t kOutsider = 1U << 30;
constexpr uint64_t kSecret = 0x5ec2e7a15ec2e7a1;
constexpr uint64_t kText = 0xffffffff81000000;

std::string format_with(const std::string& fields) {
  return "name: x\nID: 358\nformat:\n"
         "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
         "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n" +
         fields;
}

SchedTracepoints tracepoints() {
  return {format_with("\tfield:pid_t pid;\toffset:8;\tsize:4;\tsigned:1;\n"),
          format_with("\tfield:pid_t pid;\toffset:12;\tsize:4;\tsigned:1;\n"
                      "\tfield:int dest_cpu;\toffset:24;\tsize:4;\tsigned:1;\n")};
}

class WakersTest : public testing::Test, private perf::TracerOutput, private output::RecordingSink {
 protected:
  enum Function : uint64_t { kWakeUp = 1, kHrtimerWakeup, kDiskDone, kSoftirqs, kInterrupted };

  WakersTest() {
    const test::TempDir directory;
    const std::string path = directory.path() / "kallsyms";
    uint64_t address = kText;
    std::ofstream file(path);
    for (const char* name : {"_stext", "try_to_wake_up", "hrtimer_wakeup", "blk_done_softirq",
                             "handle_softirqs", "hrtimer_interrupt", "_etext"}) {
      file << std::hex << std::exchange(address, address + 0x100) << " T " << name << std::endl;
    }
    symbols_ = symbols::KernelSymbols(path);
    for (const uint32_t tid : {kSleeper, kSibling}) accounting_.on_birth({kTargetPid, tid, 0, 0});
    accounting_.on_switch_in({kTargetPid, kSleeper, 0, 0});
    accounting_.on_switch_out({kTargetPid, kSleeper, 0, base::kNsPerMs}, false);
  }

  static uint64_t address_in(Function function) { return kText + function * 0x100 + 8; }

  void wake(Wakers::Attr which, Task current, uint32_t woken, uint64_t time_ns,
            const std::vector<Function>& frames = {kWakeUp}) {
    std::string body;
    const auto put = [&](auto... values) {
      (body.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
    };
    put(uint64_t{1}, kText, current.pid, current.tid, time_ns, uint64_t{0});
    if (which != Wakers::kByThread) {
      const bool has_user_part = which == Wakers::kWithStack;
      put(uint64_t{frames.size() + 1 + (has_user_part ? 2 : 0)}, uint64_t{PERF_CONTEXT_KERNEL});
      for (const Function function : frames) put(address_in(function));
      if (has_user_part) put(uint64_t{PERF_CONTEXT_USER}, kSecret);
    }
    const uint16_t flags = which == Wakers::kByInterrupt ? 0x10 : 0x01;
    put(uint32_t{12}, uint16_t{358}, flags, current.tid, woken);
    if (which == Wakers::kWithStack) {
      put(uint64_t{PERF_SAMPLE_REGS_ABI_64}, kSecret, uint64_t{8}, kSecret, uint64_t{8});
    }
    wakers_.on_sample(which, {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, time_ns, body}, *this);
  }

  wire::Waker waker() {
    accounting_.finish(100 * base::kNsPerMs);
    return waker_;
  }

  std::vector<wire::Sample> written_;

 private:
  void write_sample(wire::Sample& sample) override { written_.push_back(sample); }
  output::RecordWriter& writer() override { return writer_; }
  const symbols::KernelSymbols& kernel_symbols() const override { return symbols_; }
  wire::KeptWords kept_words() const override { return {}; }
  void write_data_packet(std::string /*packet*/) override {}

  wire::Waker waker_;
  output::RecordWriter writer_{*this};
  symbols::KernelSymbols symbols_;
  ThreadNames names_{[](uint32_t pid) { return pid == kTargetPid; }};
  OffCpuAccounting accounting_{{.cpus = {0},
                                .has_wakeups = true,
                                .report =
                                    [this](wire::OffCpu& report) {
                                      for (const wire::OffCpu::Span& span : report.spans()) {
                                        if (span.has_waker()) waker_ = span.waker();
                                      }
                                    },
                                .describe = [](Task, wire::OtherThread&) {}}};
  Wakers wakers_{tracepoints(),
                 {.sample_type = perf::kCommonSampleFields | PERF_SAMPLE_CALLCHAIN |
                                 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                  .sample_regs_user = uint64_t{1} << perf::kProgramCounter},
                 accounting_,
                 names_,
                 [](wire::Sample& sample, perf::TracerOutput& output) {
                   output.write_sample(sample);
                   return uint64_t{7};
                 }};
};

TEST_F(WakersTest, AThreadOfTheTargetHasItsWholeStack) {
  wake(Wakers::kByThread, {kTargetPid, kSibling}, kSleeper, 20 * base::kNsPerMs);
  wake(Wakers::kWithStack, {kTargetPid, kSibling}, kSleeper, 20 * base::kNsPerMs + 900);
  EXPECT_EQ(waker().thread().tid(), kSibling);
  EXPECT_EQ(waker().stack_id(), 7U);
  ASSERT_EQ(written_.size(), 1U);
  EXPECT_EQ(written_[0].stack().size(), sizeof kSecret);
}

TEST_F(WakersTest, AThreadOutsideItHasOnlyItsKernelFramesAndWhatWokeItInTurn) {
  wake(Wakers::kByInterrupt, {}, kOutsider, 17 * base::kNsPerMs, {kWakeUp, kDiskDone, kSoftirqs});
  wake(Wakers::kWithStack, {kOutsider, kOutsider}, kSleeper, 20 * base::kNsPerMs);
  wake(Wakers::kByThread, {kOutsider, kOutsider}, kSleeper, 20 * base::kNsPerMs + 900);
  EXPECT_EQ(waker().thread().tid(), kOutsider);
  EXPECT_EQ(waker().stack_id(), 7U);
  EXPECT_EQ(waker().woken_by().kind(), wire::Waker::KIND_INTERRUPT);
  EXPECT_EQ(waker().awake_ns(), 3 * base::kNsPerMs + 900);
  wire::Sample expected;
  expected.set_in_kernel(true);
  expected.add_kernel_chain(address_in(kWakeUp));
  ASSERT_EQ(written_.size(), 1U);
  EXPECT_EQ(written_[0].SerializeAsString(), expected.SerializeAsString());
}

TEST_F(WakersTest, AnInterruptIsNotTheThreadOrTheTimerThatItInterrupted) {
  wake(Wakers::kByInterrupt, {kTargetPid, kSibling}, kSleeper, 20 * base::kNsPerMs,
       {kWakeUp, kDiskDone, kSoftirqs, kInterrupted});
  EXPECT_EQ(waker().kind(), wire::Waker::KIND_INTERRUPT);
  EXPECT_FALSE(waker().has_thread());
  ASSERT_EQ(written_.size(), 1U);
  EXPECT_EQ(written_[0].kernel_chain_size(), 3);
}

TEST_F(WakersTest, AStackThatComesAfterTheOtherEventsHaveStoppedEndsNoSleep) {
  wake(Wakers::kWithStack, {kTargetPid, kSibling}, kSleeper, 20 * base::kNsPerMs);
  EXPECT_FALSE(waker().has_thread());
  EXPECT_TRUE(written_.empty());
}

TEST_F(WakersTest, ATimerIsToldByItsHandler) {
  wake(Wakers::kByInterrupt, {}, kSleeper, 20 * base::kNsPerMs,
       {kWakeUp, kHrtimerWakeup, kSoftirqs});
  EXPECT_EQ(waker().kind(), wire::Waker::KIND_TIMER);
}

TEST(SchedTracepoints, AFormatWithoutAFieldIsRefused) {
  EXPECT_THROW(SchedTracepoints(format_with(""), format_with("")), base::Error);
}

class WakerStackEventsTest : public testing::Test {
 protected:
  void sample_often(uint32_t waker, uint32_t woken, bool wakes_target) {
    for (uint32_t i = 0; i <= WakerStackEvents::kMostWakeups; ++i) {
      events_.on_sample({.woken_tid = woken + (wakes_target ? 0 : i), .current = {1, waker}},
                        wakes_target);
    }
    events_.update();
  }

  std::string filter_;
  WakerStackEvents events_{[this](const std::string& filter) {
                             filter_ = filter.substr(std::strlen(SchedTracepoints::kInThread));
                             return std::vector<base::UniqueFd>(1);
                           },
                           [] { return 900; }};
};

TEST_F(WakerStackEventsTest, APairThatWakesTwoThousandTimesASecondKeepsItsStacks) {
  for (int tick = 0; tick < 20; ++tick) {
    for (int i = 0; i < 500; ++i) {
      ASSERT_TRUE(events_.on_sample({.woken_tid = 12, .current = {1, 11}}, true));
    }
    events_.tick();
    EXPECT_EQ(filter_, "");
  }
}

TEST_F(WakerStackEventsTest, AStormingPairIsLeftOutUntilItHasCalmedDown) {
  for (int i = 0; i < 20; ++i) sample_often(11, 12, true);
  EXPECT_EQ(filter_, " && (common_pid != 11 || pid != 12)");
  for (int tick = 0; tick < 20; ++tick) {
    for (int i = 0; i < 1000; ++i) events_.on_wakeup({.woken_tid = 12, .current = {1, 11}});
    events_.tick();
  }
  EXPECT_NE(filter_, "");
  for (int tick = 0; tick < 20; ++tick) events_.tick();
  EXPECT_EQ(filter_, "");
}

TEST_F(WakerStackEventsTest, BusyProcessesOutsideAreLeftOutButNoThreadOfTheTarget) {
  for (const uint32_t tid : {500, 503}) events_.on_target_thread(tid);
  sample_often(11, 12, false);
  EXPECT_EQ(filter_, " && (pid > 900 || (pid >= 500 && pid <= 503))");
  events_.on_target_thread(400);  // The ids have wrapped round.
  events_.update();
  EXPECT_EQ(filter_, " && (pid > 900 || (pid >= 400 && pid <= 503))");
}

}  // namespace
}  // namespace flame::agent::off_cpu
