#include <gmock/gmock.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <sstream>

#include "host/profiling/latency/distribution.h"
#include "host/profiling/latency/explanation.h"
#include "host/profiling/latency_report/writers.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/views/summary.h"
#include "tests/host/profiling/latency/schedule.h"

namespace flame::host::latency {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr char kTick[] = "run;wait_for_tick|clock_nanosleep;do_nanosleep_[k]";
constexpr char kLock[] = "run;publish_state|std::mutex::lock;pthread_mutex_lock;futex_wait_[k]";
constexpr char kUnlock[] = "run;flush_log|pthread_mutex_unlock;futex_wake_[k]";
constexpr char kSync[] = "run;flush_log|__GI_fsync;io_schedule_[k]";
constexpr char kPop[] = "run;pop|pthread_cond_wait;futex_wait_[k]";
constexpr char kPush[] = "run;push|pthread_cond_signal;futex_wake_[k]";
constexpr char kDiskInterrupt[] =
    "do_idle_[k];__handle_irq_event_percpu_[k];vring_interrupt_[k];blk_update_request_[k]";

std::vector<std::string> causes(Schedule& schedule, size_t most = 10) {
  model::check_valid(schedule.profile());
  const WaitIndex index(schedule.profile());
  std::vector<std::string> sentences;
  for (const RankedWait& ranked : rank_waits(index, most).waits) {
    if (ranked.times > 0) sentences.push_back(cause_sentence(index, ranked));
  }
  return sentences;
}

std::string text_of(Schedule& schedule) {
  std::ostringstream out;
  latency_report::write_latency_text(out, schedule.profile());
  return out.str();
}

nlohmann::json json_of(Schedule& schedule) {
  std::ostringstream out;
  latency_report::write_latency_json(out, schedule.profile());
  return nlohmann::json::parse(out.str());
}

// The first second of a 10 ms loop. Tests add what goes wrong after it.
void add_ticks(Schedule& schedule, std::string_view stack = kTick) {
  const bool knows = schedule.profile().scheduling.has_wakeups;
  for (int tick = 0; tick < 100; ++tick) {
    schedule.sleep("loop", 10 * tick, 9.5 + 0.01 * (tick % 3 - 1), stack,
                   knows ? Schedule::timer() : model::WaitCause{});
  }
}

void add_lock_over_sync(Schedule& schedule, double at_ms) {
  schedule.sleep("logger", at_ms - 2, 19, kSync, schedule.interrupt(kDiskInterrupt));
  schedule.sleep("loop", at_ms, 18, kLock, schedule.woken_by("logger", kUnlock));
}

constexpr char kLockSentence[] =
    "loop waited 18.0 ms for a lock in publish_state, until logger released it in flush_log; "
    "meanwhile logger waited 17.0 ms in flush_log (fsync), until the disk's interrupt woke it";

TEST(Distribution, APercentileIsALengthThatOccurredAndSumsCountAsMany) {
  Distribution lengths;
  lengths.add(9000);
  lengths.add(980, 98);
  lengths.add(500);
  EXPECT_EQ(lengths.count(), 100);
  EXPECT_EQ(lengths.percentile_ns(50), 10);
  EXPECT_EQ(lengths.percentile_ns(99), 500);
  EXPECT_EQ(lengths.percentile_ns(100), 9000);
  EXPECT_EQ(lengths.median_by_time_ns(), 9000);
  EXPECT_EQ(Distribution().percentile_ns(50), 0);
}

TEST(Causes, NeitherRepeatsNorIdleThreadsCrowdOutTheSecond) {
  Schedule schedule;
  add_ticks(schedule);
  for (int round = 0; round < 20; ++round) {
    const double at_ms = 1000 + 500 * round;
    add_lock_over_sync(schedule, at_ms);
    schedule.sleep("logger", at_ms + 19, 478, kTick, Schedule::timer());
    for (int worker = 0; worker < 12; ++worker) {
      const std::string name = "worker" + std::to_string(worker);
      schedule.sleep(name, at_ms, round % 4 == 0 ? 20 * round : 1, kPop,
                     schedule.woken_by("feeder", kPush));
      schedule.runnable(name, at_ms + 400, 30, schedule.behind("compiler", 30));
    }
  }
  schedule.sleep("main", 0, 11'000, "main|pthread_join").is_partial = true;
  schedule.runnable("loop", 11'000, 15, schedule.behind("canbusd", 15));
  EXPECT_THAT(causes(schedule, 2),
              testing::UnorderedElementsAre(kLockSentence,
                                            "loop was runnable for 15.0 ms while canbusd ran"));
  EXPECT_THAT(text_of(schedule), HasSubstr(std::string(" 20  ") + kLockSentence));
}

TEST(Causes, OrdinarySleepsAreNone) {
  Schedule schedule;
  add_ticks(schedule);
  schedule.sleep("loop", 1000, 500, "run;pause_a_while|nanosleep", Schedule::timer());
  for (int job = 0; job < 50; ++job) schedule.sleep("worker", 100 * job, 1 + job, kPop);
  EXPECT_THAT(causes(schedule), IsEmpty());
  EXPECT_THAT(text_of(schedule), HasSubstr("No wait stands out"));
}

TEST(Causes, ARareWaitInTheMiddleOfARoundCountsButTheThreadsStartDoesNot) {
  Schedule schedule;
  schedule.sleep("loop", 0, 0.5, "run;await_start|sem_wait");
  add_ticks(schedule);
  schedule.sleep("loop", 1000, 30, "run;send_frame|__libc_write",
                 schedule.woken_by("viewer", "pipe_read_[k]"));
  EXPECT_THAT(causes(schedule),
              ElementsAre("loop waited 30.0 ms in send_frame (write), until viewer woke it"));
}

// A 10 ms loop in which `interrupt` has 50 ms once in fifty rounds, and after the last.
void add_interrupted_loop(Schedule& schedule, const std::function<void(double at_ms)>& interrupt) {
  double at_ms = 0;
  for (int tick = 1; tick <= 150; ++tick) {
    schedule.sleep("loop", at_ms, 9.5, kTick, Schedule::timer());
    at_ms += 10;
    if (tick % 50 != 0) continue;
    interrupt(at_ms);
    at_ms += 50;
  }
}

TEST(Causes, ARareSleepInALoopCountsWhateverEndsIt) {
  const auto expect = [](const char* stack, const char* waker, const std::string& sentence) {
    Schedule schedule;
    int round = 0;
    add_interrupted_loop(schedule, [&](double at_ms) {
      const std::string job = "job#" + std::to_string(++round);
      schedule.sleep("loop", at_ms, 15, stack,
                     waker ? schedule.woken_by(job, waker) : Schedule::timer());
    });
    EXPECT_THAT(causes(schedule), ElementsAre(sentence));
    EXPECT_THAT(text_of(schedule), HasSubstr(" 3  " + sentence));
    model::Filter({.time = "0.45,0.56"}).apply(schedule.profile(), "run.flame");
    EXPECT_THAT(causes(schedule), ElementsAre(sentence));
  };
  expect("run;retry_sensor|usleep", nullptr,
         "loop slept 15.0 ms in retry_sensor, until a timer woke it");
  expect("run;await_reply|poll", nullptr,
         "loop waited 15.0 ms in await_reply (poll), until a timer woke it");
  expect("run;join_job|pthread_join", "clone3|do_exit_[k];futex_wake_[k]",
         "loop slept 15.0 ms in join_job, until job exited");
  expect("run;run_helper|waitpid", "do_exit_[k];do_notify_parent_[k]",
         "loop slept 15.0 ms in run_helper, until job exited");
}

TEST(Causes, RetriesInARowAreAddedUp) {
  Schedule schedule;
  add_interrupted_loop(schedule, [&](double at_ms) {
    for (const double ms : {1, 2, 5, 10, 15}) {
      schedule.sleep("loop", at_ms, ms, "run;on_busy|usleep", Schedule::timer());
      at_ms += ms + 0.1;
    }
  });
  const std::string sentence = "loop slept 33.0 ms in on_busy, in 5 waits, until a timer woke it";
  EXPECT_THAT(text_of(schedule), HasSubstr("0.500 s      3  " + sentence));
  model::Filter({.time = "0.52,0.53"}).apply(schedule.profile(), "run.flame");
  EXPECT_THAT(causes(schedule), ElementsAre(sentence));
}

TEST(Causes, NeitherASleepOfEveryRoundNorTheTickByAnotherPathCounts) {
  Schedule schedule;
  for (int tick = 0; tick < 100; ++tick) {
    const char* stack = tick % 20 == 10 ? "run;again;wait_for_tick|clock_nanosleep" : kTick;
    schedule.sleep("loop", 10 * tick, 7, stack, Schedule::timer());
    schedule.sleep("loop", 10 * tick + 7.5, 2, "run;settle|usleep", Schedule::timer());
  }
  EXPECT_THAT(causes(schedule), IsEmpty());
}

TEST(Causes, ASleepOfEveryRoundIsNotRareBecauseFewOfItsStacksWereTaken) {
  Schedule schedule(/*has_wakeups=*/false);
  for (int round = 0; round < 20; ++round) {
    schedule.sleep("stats", 400 * round, 370, kTick);
    const bool has_stack = round % 5 < 2;
    schedule
        .sleep("stats", 400 * round + 371, 25, has_stack ? "run;save|usleep" : model::kNoStackName)
        .has_borrowed_stack = round % 5 == 1;
  }
  EXPECT_THAT(causes(schedule), IsEmpty());
}

TEST(Causes, AWaitThatTakesMuchOfAChosenSlowSpanCountsHoweverUsual) {
  Schedule schedule;
  const model::StringId request = schedule.builder().string("request");
  for (int round = 0; round < 20; ++round) {
    const double at_ms = 100 * round;
    const bool is_slow = round % 2 == 1;
    schedule.profile().spans.push_back(
        {Schedule::ns(at_ms), Schedule::ns(is_slow ? 10 : 1), schedule.thread("net"), request});
    schedule.sleep("net", at_ms + 0.1, 0.5, "run;settle|usleep", Schedule::timer());
    if (!is_slow) continue;
    schedule.sleep("net", at_ms + 1, 4, "run;back_off|usleep", Schedule::timer());
    for (const double offset_ms : {5.5, 7.0, 8.5})
      schedule.sleep("net", at_ms + offset_ms, 1, kPop, schedule.woken_by("feeder", kPush));
  }
  model::Filter({.span = "request", .slower_than = "5ms"}).apply(schedule.profile(), "run.flame");
  EXPECT_THAT(causes(schedule),
              ElementsAre("net slept 4.0 ms in back_off, until a timer woke it",
                          "net waited 3.0 ms in pop (pthread_cond_wait), in 3 waits, until feeder "
                          "woke it in push"));
}

TEST(Causes, AWrapperScriptAndItsCommandsComeLast) {
  for (const bool has_whole_stacks : {true, false}) {
    Schedule schedule;
    model::Profile& profile = schedule.profile();
    schedule.sleep("loop", 0, 9, "shell;read_output|read");
    schedule.runnable("loop", 10, 60, schedule.behind("init", 60));
    schedule.sleep("loop", 70, 400, "shell;read_output|read");
    schedule.runnable("dirname", 80, 300, schedule.behind("make", 300));
    for (int tick = 50; tick < 150; ++tick) schedule.sleep("loop", 10 * tick, 9.5, kTick);
    schedule.runnable("loop", 1500, 2, schedule.behind("canbusd", 2));
    if (has_whole_stacks) {
      profile.modules = {{.path = "/bin/sh"}, {.path = "/bin/loop"}};
      for (model::Frame& frame : profile.frames) {
        if (profile.strings[frame.function] == "shell") frame.module = 0;
        if (profile.strings[frame.function] == "run") frame.module = 1;
      }
    } else {
      const auto shell = schedule.builder().thread({100, 100, schedule.builder().string("sh")});
      for (size_t at = 0; at < 3; ++at) profile.scheduling.waits[at].thread = shell;
    }
    EXPECT_THAT(causes(schedule).at(0), HasSubstr("canbusd")) << has_whole_stacks;
  }
}

TEST(Causes, CpuSamplesSayWhatAWakerWithoutAStackWasRunning) {
  const auto cause_of = [](std::string_view waking_stack, const std::vector<double>& times_ms) {
    Schedule schedule;
    schedule.sleep("loop", 100, 40, kLock, schedule.woken_by("db", waking_stack));
    model::Measure cpu{.name = "cpu-clock", .frequency_hz = 100};
    for (const double ms : times_ms) {
      const char* stack = ms < 100   ? "db;quick_update"
                          : ms < 110 ? "db;rebuild_index;hash"
                                     : "db;rebuild_index;page_fault_[k]";
      cpu.add({Schedule::ns(ms), schedule.thread("db"), 0,
               schedule.stack(stack, model::ThreadState::kRunning), 1});
    }
    schedule.profile().measures.insert(schedule.profile().measures.begin(), cpu);
    return causes(schedule).at(0);
  };
  EXPECT_EQ(cause_of("", {75, 85, 95, 105, 115, 125}),
            "loop waited 40.0 ms for a lock in publish_state, until db woke it; meanwhile db was "
            "running in rebuild_index (3 CPU samples)");
  EXPECT_THAT(cause_of("", {95, 105, 145}), Not(HasSubstr("running")));
  EXPECT_THAT(cause_of(kUnlock, {105, 115, 125}), Not(HasSubstr("running")));
}

TEST(Causes, ADelayInAThreadsStartUpComesAfterOneInItsRounds) {
  Schedule schedule;
  schedule.runnable("loop", 0, 200, schedule.behind("init", 200));
  for (int tick = 20; tick < 100; ++tick) schedule.sleep("loop", 10 * tick, 9.5, kTick);
  schedule.runnable("loop", 1000, 2, schedule.behind("canbusd", 2));
  EXPECT_THAT(causes(schedule), ElementsAre(HasSubstr("canbusd"), HasSubstr("init")));
}

TEST(Causes, ALockIsClaimedOnlyWhereAStackOfTheWaitOrItsWakerShowsOne) {
  const auto cause_of = [](const auto& add_wait) {
    Schedule schedule;
    add_ticks(schedule);
    add_wait(schedule);
    return causes(schedule).at(0);
  };
  EXPECT_EQ(
      cause_of([](Schedule& s) { s.sleep("loop", 1000, 18, kPop, s.woken_by("feeder", kPush)); }),
      "loop waited 18.0 ms in pop (pthread_cond_wait), until feeder woke it in push");
  EXPECT_EQ(cause_of([](Schedule& s) {
              s.sleep("loop", 1000, 18, kLock, s.woken_by("boss", "stop|kill"));
            }),
            "loop waited 18.0 ms for a lock in publish_state, until boss woke it in stop");
  EXPECT_EQ(
      cause_of([](Schedule& s) { s.sleep("loop", 1000, 18, kLock).has_borrowed_stack = true; }),
      "loop slept 18.0 ms (perhaps in publish_state, a borrowed stack), against 9.5 ms for "
      "its sleeps in general");
  EXPECT_EQ(cause_of([](Schedule& s) {
              s.sleep("loop", 1000, 2, model::kNoStackName, s.woken_by("logger", kUnlock));
            }),
            "loop waited 2.0 ms for a lock, until logger released it in flush_log");
  EXPECT_EQ(cause_of([](Schedule& s) { s.sleep("loop", 1000, 9000, kLock).is_partial = true; }),
            "loop waited at least 9.00 s for a lock in publish_state");
}

TEST(Causes, AProgramsOwnWrapperOfALockDoesNotHideItsCaller) {
  Schedule schedule;
  schedule.sleep("loop", 0, 18, "run;read_block;Guard::Guard;pthreadMutexEnter|pthread_mutex_lock",
                 schedule.woken_by("logger", "run;set_clock;OS_UNLOCK|pthread_mutex_unlock"));
  EXPECT_THAT(causes(schedule),
              ElementsAre("loop waited 18.0 ms for a lock in read_block (Guard::Guard), "
                          "until logger released it in set_clock (OS_UNLOCK)"));
}

TEST(Causes, TheChainShowsAPriorityInversion) {
  Schedule schedule;
  add_ticks(schedule);
  schedule.sleep("logger", 0, 990, kTick, Schedule::timer());
  schedule.add(model::ThreadState::kPreempted, "logger", 999, 13, "run;flush_log",
               schedule.behind("video", 13));
  schedule.sleep("loop", 1000, 14, kLock, schedule.woken_by("logger", kUnlock));
  EXPECT_THAT(causes(schedule).at(0),
              testing::EndsWith(
                  "; meanwhile logger was preempted for 12.0 ms in flush_log while video ran"));
}

TEST(Causes, TheChainPrefersWhatDelayedAWakerToItsOrdinarySleep) {
  Schedule schedule;
  add_ticks(schedule);
  for (int frame = 0; frame < 100; ++frame) schedule.sleep("render", 10 * frame, 9, kPop);
  schedule.sleep("loop", 1000, 9.5, kTick, Schedule::timer());
  schedule.runnable("loop", 1009.5, 4, schedule.behind("canbusd", 4));
  schedule.sleep("render", 1001, 13, kPop, schedule.woken_by("loop", kPush));
  EXPECT_THAT(
      causes(schedule),
      testing::Contains(testing::EndsWith(
          "until loop woke it in push; meanwhile loop was runnable for 4.0 ms while canbusd ran")));
}

TEST(Causes, AFutexAloneIsNoLock) {
  Schedule schedule(/*has_wakeups=*/false);
  add_ticks(schedule);
  schedule.sleep("loop", 1000, 18, "[truncated];libc.so.6+0x10|futex_wait_queue_me_[k]");
  EXPECT_THAT(causes(schedule), ElementsAre("loop waited 18.0 ms in libc.so.6+0x10 (futex)"));
}

TEST(Causes, TheChainGoesOnOutsideTheTargetAndEndsInACircle) {
  Schedule schedule;
  model::WaitCause journal = schedule.woken_by("jbd2", "kjournald2_[k]");
  journal.earlier_wakers = {{.kind = model::Waker::Kind::kInterrupt, .lead_ns = 40'000}};
  schedule.sleep("logger", 0, 20, kSync, journal);
  schedule.sleep("a", 0, 20, kLock, schedule.woken_by("b", kUnlock));
  schedule.sleep("b", 0, 20, kLock, schedule.woken_by("a", kUnlock));
  EXPECT_THAT(causes(schedule),
              testing::Contains("logger waited 20.0 ms in flush_log (fsync), until jbd2 "
                                "woke it, 40 us after an interrupt woke jbd2"));
}

TEST(Causes, AnInterruptIsNotNamedAfterTheCodeThatItInterrupted) {
  Schedule schedule;
  const Places places(schedule.profile());
  const auto name = [&](std::string_view frames) {
    return places.interrupt_name(schedule.interrupt(frames).waker->stack);
  };
  EXPECT_EQ(name("blk_mq_submit_bio_[k];handle_irq_event_[k];serial8250_interrupt_[k]"),
            "an interrupt (serial8250_interrupt)");
  EXPECT_EQ(name("blk_mq_submit_bio_[k];try_to_wake_up_[k]"), "an interrupt");
}

TEST(Causes, WithoutWakeUpsALongSleepIsSetAgainstTheUsualOne) {
  Schedule schedule(/*has_wakeups=*/false);
  add_ticks(schedule, model::kNoStackName);
  schedule.sleep("loop", 1000, 24, model::kNoStackName, schedule.behind("canbusd", 15));
  schedule.sleep("loop", 1100, 18, model::kNoStackName, schedule.behind("logger", 0.1));
  EXPECT_THAT(
      causes(schedule),
      ElementsAre(
          "loop slept 24.0 ms (its stack was not recorded), against 9.5 ms for its sleeps in "
          "general; canbusd had its CPU for the last 15.0 ms",
          "loop slept 18.0 ms (its stack was not recorded), against 9.5 ms for its sleeps in "
          "general"));
  EXPECT_TRUE(json_of(schedule)["longest"][0]["woken_by"].is_null());
}

TEST(Causes, SeveralThreadsThatRanInsteadAreEachGivenTheirTime) {
  Schedule schedule;
  model::WaitCause cause{.ran_instead = {{schedule.thread("worker#2"), 8'000'000},
                                         {schedule.thread("video"), 5'000'000},
                                         {std::nullopt, 2'000'000}}};
  schedule.runnable("worker", 0, 15, cause);
  schedule.sleep("worker#2", 20, 1, kPop);
  EXPECT_THAT(
      causes(schedule),
      ElementsAre("worker (102) was runnable for 15.0 ms while another worker ran for 8.0 ms, "
                  "video for 5.0 ms and its CPU was idle for 2.0 ms"));
}

TEST(Causes, FiltersChooseWaitsButHideNothingThatExplainsThem) {
  Schedule schedule(/*has_wakeups=*/false);
  add_ticks(schedule);
  add_lock_over_sync(schedule, 1000);
  schedule.sleep("loop", 1020, 24, kTick);
  schedule.sleep("loop", 2000, 50, kTick);
  schedule.profile().scheduling.run_queue_times = {{schedule.thread("loop"), 1000}};
  model::Filter({.threads = {"loop"}, .time = "1.010,1.030"})
      .apply(schedule.profile(), "run.flame");
  EXPECT_THAT(
      causes(schedule),
      ElementsAre(kLockSentence, "loop slept 24.0 ms in wait_for_tick where 9.5 ms is usual"));
  EXPECT_THAT(json_of(schedule)["run_queue"], IsEmpty());
}

TEST(LatencyReport, JsonHasEachStacksFiguresAndEachWaitsCause) {
  Schedule schedule;
  add_ticks(schedule);
  model::Wait& sum =
      schedule.sleep("loop", 1000, 3, "run;wait_for_tick|clock_nanosleep;another_path_[k]");
  sum.count = 300;
  sum.has_rough_start = true;
  schedule.sleep("loop", 1100, 12, kTick).is_partial = true;
  add_lock_over_sync(schedule, 2000);
  schedule.runnable("loop", 2100, 15, schedule.behind("canbusd", 15));
  const model::StringId frame = schedule.builder().string("frame");
  schedule.profile().spans = {{.duration_ns = 1000, .name = frame, .count = 99},
                              {.duration_ns = 7000, .name = frame}};

  const nlohmann::json all = json_of(schedule);
  EXPECT_EQ(all["waits"][0], R"({"thread": "loop", "pid": 100, "tid": 100, "state": "sleeping",
      "stack": ["run", "wait_for_tick", "clock_nanosleep"], "count": 401, "total_us": 964990.0, "p50_us": 10.0,
      "p99_us": 9510.0, "max_us": 12000.0, "partial": 1, "borrowed_stacks": 0})"_json);
  const nlohmann::json& lock = all["longest"][0];
  EXPECT_EQ(lock["stack"].back(), "futex_wait");
  EXPECT_EQ(lock["start_s"], 2);
  EXPECT_EQ(lock["duration_us"], 18'000);
  EXPECT_EQ(lock["woken_by"]["thread"], "logger");
  EXPECT_EQ(lock["woken_by"]["stack"][1], "flush_log");
  EXPECT_EQ(lock["chain"][0]["woken_by"]["kind"], "interrupt");
  EXPECT_EQ(all["longest"][1]["ran_instead"],
            R"([{"thread": "canbusd", "pid": 100, "tid": 102, "us": 15000}])"_json);
  EXPECT_EQ(
      all["spans"],
      R"([{"name": "frame", "count": 100, "total_us": 106, "p50_us": 1, "p99_us": 1, "max_us": 7}])"_json);
}

TEST(LatencyReport, TheTableTellsCallersApartAndHasOneRowForPreemptions) {
  Schedule schedule;
  schedule.sleep("loop", 0, 1, "run;poll_bus;transfer|ioctl");
  schedule.sleep("loop", 1, 1, "run;set_output;transfer|ioctl");
  for (const char* stack : {"run;a", "run;b", "run;c"}) {
    schedule.add(model::ThreadState::kPreempted, "loop", 2, 1, stack, {});
  }
  EXPECT_THAT(text_of(schedule), testing::AllOf(HasSubstr("transfer (ioctl) from poll_bus\n"),
                                                HasSubstr("transfer (ioctl) from set_output\n"),
                                                HasSubstr("preempted  3 places\n")));
  EXPECT_EQ(json_of(schedule)["waits"].size(), 5);
}

TEST(LatencyReport, TheTableTalliesWakersByName) {
  Schedule schedule;
  for (int job = 0; job < 6; ++job) {
    schedule.sleep("loop", 10 * job, 5, kPop,
                   schedule.woken_by("job#" + std::to_string(job), kPush));
  }
  EXPECT_THAT(text_of(schedule), HasSubstr("pop (pthread_cond_wait)  threads named job\n"));
}

TEST(LatencyReport, NamesCannotControlTheTerminal) {
  Schedule schedule;
  schedule.sleep("a\x1b[2J", 0, 18, "f\x1b|pthread_mutex_lock",
                 schedule.woken_by("b\x1b", "g\x1b"));
  schedule.sleep("c\x1b", 0, 18, "f\x1b|fsync\x1b",
                 schedule.interrupt("__do_softirq_[k];h\x1b_[k]"));
  schedule.runnable("c\x1b", 20, 5, schedule.behind("d\x1b", 5));
  schedule.profile().spans = {{.name = schedule.builder().string("s\x1b")}};
  const std::string text = text_of(schedule);
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  for (const char* name : {"a", "b", "c", "d", "f", "g", "h", "s"})
    EXPECT_THAT(text, HasSubstr(name + std::string("\\x1b")));
}

TEST(LatencyReport, WithoutWakeUpsNothingClaimsHowMuchWasRunnable) {
  Schedule schedule(/*has_wakeups=*/false);
  schedule.runnable("loop", 0, 0.01, {});
  add_ticks(schedule);
  model::Profile& profile = schedule.profile();
  profile.scheduling.run_queue_times = {{schedule.thread("loop"), 290'000'000}};
  EXPECT_THAT(
      views::measure_line(profile, profile.measures[0]),
      HasSubstr(": 100.0% sleeping or runnable; the kernel counted 290.0 ms of waiting for a CPU"));
  EXPECT_THAT(text_of(schedule), HasSubstr("sleeping includes waiting for a CPU"));
  EXPECT_THAT(text_of(schedule), HasSubstr("290.0 ms  loop"));
  profile.scheduling.has_wakeups = true;
  EXPECT_THAT(views::measure_line(profile, profile.measures[0]),
              HasSubstr(": 100.0% sleeping, 0.0% runnable ·"));
}

}  // namespace
}  // namespace flame::host::latency
