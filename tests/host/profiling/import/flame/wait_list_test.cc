#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/wire/packet.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "proto/recording.pb.h"
#include "tests/support/errors.h"

namespace flame::host::flame_file {
namespace {

using testing::ElementsAre;

// What an agent says of the waits of thread 10, in milliseconds.
class WaitRecording {
 public:
  explicit WaitRecording(uint32_t generation = 1) : has_wakeups_(generation > 0) {
    wire::Header& header = *batch_.add_records()->mutable_header();
    header.mutable_board()->set_arch(wire::ARCH_RISCV64);
    header.set_generation(generation);
    header.add_events()->set_name("cpu-clock");
    header.add_events()->set_role(wire::Event::ROLE_OFF_CPU);
    analyzer_.feed(wire::preamble());
  }

  wire::Record& add() { return *batch_.add_records(); }

  void stack(uint64_t id, const std::string& function) {
    wire::Sample& sample = *add().mutable_sample();
    sample.set_event(1);
    sample.set_in_kernel(true);
    sample.mutable_wait_stack()->set_id(id);
    sample.mutable_wait_stack()->set_from_proc(true);
    sample.mutable_wait_stack()->add_kernel_functions(function);
  }

  wire::OffCpu& record(uint64_t start_ms) {
    record_ = add().mutable_off_cpu();
    record_->set_pid(10);
    record_->set_tid(10);
    record_->set_start_ns(start_ms * base::kNsPerMs);
    record_->set_has_wakeups(has_wakeups_);
    return *record_;
  }

  wire::OffCpu::Span& span(wire::OffCpu::State state, uint64_t ms, uint64_t stack_id = 0) {
    wire::OffCpu::Span& span = *record_->add_spans();
    span.set_state(state);
    span.set_duration_ns(ms * base::kNsPerMs);
    span.set_stack_id(stack_id);
    return span;
  }
  void run(uint64_t ms) { span(wire::OffCpu::STATE_RUNNING, ms); }
  wire::OffCpu::Span& sleep(uint64_t ms, uint64_t stack_id = 0) {
    return span(wire::OffCpu::STATE_SLEEPING, ms, stack_id);
  }

  RecordingAnalyzer& analyzer() {
    analyzer_.feed(encoder_.encode(batch_.SerializeAsString()));
    batch_.Clear();
    return analyzer_;
  }

 private:
  bool has_wakeups_;
  wire::Batch batch_;
  wire::OffCpu* record_ = nullptr;
  wire::DataPacketEncoder encoder_;
  RecordingAnalyzer analyzer_{"run.flame", {.host_root = std::nullopt}};
};

const std::string& leaf_function(const model::Profile& profile, model::StackId stack) {
  return profile.strings[profile.frames[profile.stacks[stack].frame].function];
}

// "5+20 [sleeping] in pipe_read"
std::vector<std::string> wait_lines(const model::Profile& profile) {
  std::vector<std::string> lines;
  for (const model::Wait& wait : profile.scheduling.waits) {
    const std::string& function = leaf_function(profile, profile.stacks[wait.stack].parent);
    lines.push_back(
        fmt::format("{}+{} {}{}{}{}{}", wait.start_ns / base::kNsPerMs,
                    wait.duration_ns / base::kNsPerMs, leaf_function(profile, wait.stack),
                    function == model::kNoStackName ? "" : " in " + function,
                    wait.has_borrowed_stack ? ", borrowed" : "", wait.is_partial ? ", partial" : "",
                    wait.count > 1 ? fmt::format(", {} times", wait.count) : ""));
  }
  return lines;
}

void name_thread(wire::OtherThread& thread, uint32_t tid, const std::string& name) {
  thread.set_pid(tid);
  thread.set_tid(tid);
  thread.set_name(name);
}

TEST(WaitList, JoinsAWaitAcrossRecordsAndKeepsItsCause) {
  WaitRecording recording;
  recording.stack(1, "pipe_read");
  recording.stack(2, "pipe_write");
  recording.record(0).set_run_queue_ns(7);
  recording.run(5);
  recording.sleep(4).set_merged(40);
  recording.sleep(241).set_unfinished(true);
  recording.record(250).set_run_queue_ns(8);
  wire::OffCpu::Span& end = recording.sleep(20, 1);
  name_thread(*end.mutable_waker()->mutable_thread(), 77, "feeder");
  end.mutable_waker()->set_stack_id(2);
  end.mutable_waker()->mutable_woken_by()->set_kind(wire::Waker::KIND_TIMER);
  end.mutable_waker()->set_awake_ns(900);
  wire::OffCpu::Span& queued = recording.span(wire::OffCpu::STATE_RUNNABLE, 15, 1);
  queued.add_ran_instead()->set_duration_ns(1);
  name_thread(*queued.add_ran_instead()->mutable_thread(), 78, "canbusd");
  queued.mutable_ran_instead(1)->set_duration_ns(2);
  recording.sleep(3, 1).set_estimated(true);

  const model::Profile profile = recording.analyzer().finish();
  const model::Scheduling& scheduling = profile.scheduling;
  ASSERT_THAT(
      wait_lines(profile),
      ElementsAre("5+4 [sleeping], 40 times", "9+261 [sleeping] in pipe_read",
                  "270+15 [runnable] in pipe_read", "285+3 [sleeping] in pipe_read, borrowed"));
  const model::WaitCause& woken = scheduling.causes[scheduling.waits[1].cause];
  EXPECT_EQ(profile.strings[profile.threads[woken.waker.value().thread].name], "feeder");
  EXPECT_EQ(leaf_function(profile, woken.waker.value().stack), "pipe_write");
  EXPECT_EQ(woken.earlier_wakers.at(0).kind, model::Waker::Kind::kTimer);
  EXPECT_EQ(woken.earlier_wakers.at(0).lead_ns, 900);
  const std::vector<model::RanInstead>& others =
      scheduling.causes[scheduling.waits[2].cause].ran_instead;
  EXPECT_EQ(profile.threads[others.at(0).thread.value()].tid, 78);
  EXPECT_FALSE(others.at(1).thread);
  EXPECT_EQ(scheduling.run_queue_times.at(0).duration_ns, 15);
  EXPECT_TRUE(scheduling.has_wakeups);
}

TEST(WaitList, AWaitIsPartialWhereAnEndOfItWasNotSeen) {
  WaitRecording recording;
  recording.record(0);
  recording.sleep(10);
  recording.run(1);
  recording.sleep(9).set_unfinished(true);
  recording.span(wire::OffCpu::STATE_UNKNOWN, 5);
  recording.sleep(5).set_unfinished(true);
  recording.record(50);  // A record was dropped.
  recording.sleep(10).set_unfinished(true);
  recording.add().mutable_join();
  recording.record(60);
  recording.sleep(10);
  EXPECT_THAT(wait_lines(recording.analyzer().finish()),
              ElementsAre("0+10 [sleeping], partial", "11+9 [sleeping], partial",
                          "25+5 [sleeping], partial", "50+10 [sleeping], partial",
                          "60+10 [sleeping], partial"));
}

TEST(WaitList, Version1HasItsLongWaitsAndSaysThatItLacksItsSums) {
  WaitRecording recording(/*generation=*/0);
  recording.record(0);
  for (int span = 0; span < 64; ++span) recording.run(1);
  recording.sleep(2);
  recording.sleep(34);
  recording.record(100);
  recording.sleep(6);
  recording.run(4);
  recording.sleep(3);
  const model::Profile profile = recording.analyzer().finish();
  EXPECT_THAT(wait_lines(profile), ElementsAre("66+40 [sleeping]", "110+3 [sleeping], partial"));
  EXPECT_TRUE(profile.scheduling.lacks_short_waits);
  EXPECT_FALSE(profile.scheduling.has_wakeups);
  EXPECT_EQ(model::total_weight(profile.measures[1]), 45'000);
}

TEST(WaitList, ForgettingFreesOldWaitsAndLetsAnOpenOneGoOn) {
  for (const uint64_t forget_ms : {25, 100}) {
    WaitRecording recording;
    recording.stack(1, "old");
    recording.stack(2, "pipe_read");
    recording.record(0);
    recording.run(1);
    name_thread(*recording.sleep(19, 1).mutable_waker()->mutable_thread(), 77, "gone");
    recording.sleep(80, 2).set_unfinished(true);
    recording.analyzer().forget_through(forget_ms * base::kNsPerMs);
    recording.record(100);
    name_thread(*recording.sleep(50, 2).mutable_waker()->mutable_thread(), 78, "feeder");

    const model::Profile profile = recording.analyzer().snapshot();
    EXPECT_THAT(wait_lines(profile), ElementsAre("20+130 [sleeping] in pipe_read"));
    EXPECT_EQ(profile.scheduling.causes.size(), 2);
    EXPECT_EQ(profile.threads.size(), 2);
  }
}

TEST(WaitList, RefusesMoreThreadsThanAnAgentWouldName) {
  WaitRecording recording;
  recording.record(0);
  wire::OffCpu::Span& span = recording.sleep(1);
  for (int other = 0; other < 5000; ++other) span.add_ran_instead();
  EXPECT_THAT(test::error_of([&] { recording.analyzer().finish(); }),
              testing::HasSubstr("limit of 4096 threads that ran during a wait"));
}

}  // namespace
}  // namespace flame::host::flame_file
