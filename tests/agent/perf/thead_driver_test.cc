// What the agent keeps from T-Head's PMU drivers. No test board has them, so sysfs is made up, and
// an event that is admitted goes on to this machine's kernel.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <thread>

#include "agent/perf/event_choice.h"
#include "agent/perf/survey.h"
#include "tests/agent/perf/made_up_board.h"
#include "tests/support/errors.h"

namespace flame::agent::perf {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TheadPmu : public test::MadeUpBoard {
 protected:
  void SetUp() override { set_cpus(Names(4, "isa : rv64imafdcvsu\ncpu-vector : 0.7.1")); }

  perf_event_attr attr_of(const std::string& name) const {
    perf_event_attr attr{.size = sizeof attr};
    event(name).apply_to(attr);
    return attr;
  }
  int open_error(const std::string& name) const {
    return open_perf_event(attr_of(name), kThisThread, counting::kAnyCpu) ? 0 : errno;
  }
  // What another user is told, as it comes and goes.
  int another_user_gets(const std::string& name,
                        CounterReservation::Reach reach = CounterReservation::kAnyTarget) const {
    return std::async(std::launch::async,
                      [&] {
                        const CounterReservation user(reach);
                        return CounterReservation::admit_trial(attr_of(name));
                      })
        .get();
  }
};

// A user on another thread, which has the event's counter for as long as this lives.
class OtherUser {
 public:
  explicit OtherUser(const perf_event_attr& attr,
                     CounterReservation::Reach reach = CounterReservation::kAnyTarget)
      : thread_([this, attr, reach] {
          const CounterReservation user(reach);
          admitted_.set_value(CounterReservation::admit_trial(attr));
          dismissal_.wait();
        }) {
    EXPECT_EQ(admission_.get(), 0);
  }
  ~OtherUser() {
    dismissed_.set_value();
    thread_.join();
  }

 private:
  std::promise<int> admitted_;
  std::promise<void> dismissed_;
  std::future<int> admission_ = admitted_.get_future();
  std::future<void> dismissal_ = dismissed_.get_future();
  std::thread thread_;
};

TEST_F(TheadPmu, IsToldApartByTheDriverThatHasTheDevice) {
  test::write_file(root / "sys/bus/platform/drivers/thead_c900_pmu/bind", "");
  EXPECT_EQ(events::TheadDriver::find(root.path()).kind, events::TheadDriver::kAbsent);
  test::write_file(directories.pmus + "/thead_xt_pmu/type", "4\n");
  EXPECT_EQ(events::TheadDriver::find(root.path()).kind, events::TheadDriver::kUnidentified);
  bind_thead_driver("thead_xt_pmu_v1");
  EXPECT_EQ(events::thead_driver().kind, events::TheadDriver::kV1);
  bind_thead_driver("thead_c900_pmu");
  EXPECT_EQ(events::thead_driver().kind, events::TheadDriver::kUnidentified);
}

TEST_F(TheadPmu, NoWayOfOpeningGivesTheC900DriverAnEventThatItMishandles) {
  bind_thead_driver("thead_c900_pmu");
  PerfKernel kernel;
  for (const char* name :
       {"cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles", "ref-cycles",
        "stalled-cycles-frontend", "stalled-cycles-backend", "r0", "r100000000",
        "r8000000000000000", "thead_xt_pmu/config=0/"}) {
    SCOPED_TRACE(name);
    EXPECT_EQ(open_error(name), kUnsafeEvent);
    EXPECT_EQ(kernel.try_open(attr_of(name), kThisThread, 0), kUnsafeEvent);
    EXPECT_EQ(kernel.run_trial(attr_of(name), 0, 1).value_or(Trial{}).error, kUnsafeEvent);
  }
  for (const char* name : {"cycles", "instructions", "L1-dcache-load-misses", "r2a", "cpu-clock"}) {
    EXPECT_EQ(CounterReservation::admit_trial(attr_of(name)), 0) << name;
  }
}

TEST_F(TheadPmu, TheV1DriverTakesCountersForCodes) {
  bind_thead_driver("thead_xt_pmu_v1");
  EXPECT_EQ(event("l1d-load-misses").config, 15U);
  EXPECT_EQ(event("cache-misses").meaning, wire::MEANING_L1I_MISSES);
  for (const char* name : {"r1", "r1d", "r20"}) EXPECT_EQ(open_error(name), kUnsafeEvent) << name;
  EXPECT_THAT(test::error_of([&] { event("fetch-stalls"); }), HasSubstr("unknown event"));

  const OtherUser other(attr_of("l1d-load-misses"));
  EXPECT_EQ(open_error("L1-dcache-load-misses"), kCounterInUse);
  EXPECT_EQ(CounterReservation::admit_trial(attr_of("L1-dcache-loads")), 0);
}

TEST_F(TheadPmu, TheV1DriversDefaultsLeaveOutWhatItCannotCount) {
  bind_thead_driver("thead_xt_pmu_v1");
  EXPECT_EQ(default_core_events().back(), "l2-load-misses");
}

TEST_F(TheadPmu, AnUnidentifiedDriverGetsTheLimitsOfBoth) {
  bind_thead_driver("thead_pmu_of_another_name");
  for (const char* name : {"cache-misses", "r5"}) EXPECT_EQ(open_error(name), kUnsafeEvent) << name;
  EXPECT_THAT(default_core_events(), ElementsAre("L1-dcache-loads", "L1-dcache-load-misses"));
  EXPECT_EQ(another_user_gets("L1-dcache-loads"), kCounterInUse);
}

TEST_F(TheadPmu, EachCommandNamesASafeEventInstead) {
  bind_thead_driver("thead_c900_pmu");
  const auto advice = HasSubstr("never opened; use l1d-load-misses");
  EXPECT_THAT(test::error_of([&] { events::parse_events("cache-misses:u", directories); }), advice);
  const counting::PlannedCounter counted = plan({"cache-misses"}).counters.at(0);
  EXPECT_THAT(counted.description.unsupported_reason(), advice);
  EXPECT_TRUE(counted.cpus.empty());
  const wire::ListedEvent listed = list("cache-misses").events(0);
  EXPECT_EQ(listed.support(), wire::ListedEvent::SUPPORT_UNSAFE);
  EXPECT_THAT(listed.note(), advice);
  EXPECT_EQ(default_core_events().size(), 10U);

  set_cpus({"uarch : thead,c908"});
  EXPECT_THAT(list("branches").events(0).note(), HasSubstr("`flamehost list BOARD` shows"));
  EXPECT_THAT(default_core_events(), ElementsAre("L1-dcache-loads", "L1-dcache-load-misses"));
}

TEST_F(TheadPmu, AFixedCounterHasOneUserAtATime) {
  bind_thead_driver("thead_c900_pmu");
  {
    const OtherUser other(attr_of("cycles"));
    EXPECT_EQ(open_error("cycles"), kCounterInUse);
    EXPECT_EQ(another_user_gets("cycles", CounterReservation::kOwnThread), kCounterInUse);
    EXPECT_EQ(another_user_gets("instructions"), 0);
  }
  EXPECT_EQ(another_user_gets("cycles"), 0);  // Being refused left no claim behind.
  for (const uint32_t cpu : {0U, 0U, 1U, counting::kAnyCpu}) {
    EXPECT_EQ(CounterReservation::admit(attr_of("cycles"), cpu), 0);
    CounterReservation::note_opened(attr_of("cycles"), cpu);
  }
  EXPECT_EQ(another_user_gets("cycles"), kCounterInUse);
  EXPECT_EQ(open_error("cycles:u"), kCounterNamedTwice);
  EXPECT_EQ(CounterReservation::admit(attr_of("cycles:u"), 2), 0);

  const OtherUser other(attr_of("l1i-misses"));
  EXPECT_EQ(another_user_gets("l1i-misses"), 0);  // The driver allocates these properly.
}

TEST_F(TheadPmu, ATrialKeepsTheCounterUntilItsCommandEnds) {
  bind_thead_driver("thead_c900_pmu");
  std::thread([&] {
    {
      PerfKernel kernel;
      kernel.try_open(attr_of("cycles"), kThisThread, 0);
      EXPECT_NE(kernel.run_trial(attr_of("cycles"), 0, 1).value_or(Trial{}).error, kCounterInUse);
      EXPECT_EQ(another_user_gets("cycles"), kCounterInUse);
    }
    EXPECT_EQ(another_user_gets("cycles"), 0);
  }).join();
}

TEST_F(TheadPmu, AnotherProcessesClaimHoldsUntilItIsKilled) {
  bind_thead_driver("thead_c900_pmu");
  const perf_event_attr cycles = attr_of("cycles");
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    if (CounterReservation::admit_trial(cycles) == 0) ::raise(SIGSTOP);
    ::_exit(1);
  }
  int status = 0;
  ::waitpid(child, &status, WUNTRACED);
  ASSERT_TRUE(WIFSTOPPED(status));
  EXPECT_EQ(CounterReservation::admit_trial(cycles), kCounterInUse);
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  EXPECT_EQ(CounterReservation::admit_trial(cycles), 0);
}

TEST_F(TheadPmu, AForkedChildDoesNotProlongAClaim) {
  bind_thead_driver("thead_c900_pmu");
  pid_t child = 0;
  {
    const OtherUser other(attr_of("cycles"));
    child = ::fork();
    if (child == 0) ::_exit(::pause());
  }
  ASSERT_GT(child, 0);
  EXPECT_EQ(another_user_gets("cycles"), 0);
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

TEST_F(TheadPmu, ClockMeasurementsShareAndAreWaitedFor) {
  bind_thead_driver("thead_c900_pmu");
  std::optional<OtherUser> clock(std::in_place, attr_of("cycles"), CounterReservation::kOwnThread);
  EXPECT_EQ(another_user_gets("cycles", CounterReservation::kOwnThread), 0);
  EXPECT_EQ(another_user_gets("cycles"), kCounterInUse);  // This one never ends in time.
  std::jthread ending([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    clock.reset();
  });
  EXPECT_EQ(CounterReservation::admit_trial(attr_of("cycles")), 0);
}

TEST_F(TheadPmu, NoCommandTakesABusyCounterForAMissingOne) {
  bind_thead_driver("thead_c900_pmu");
  const OtherUser recording(attr_of("cycles"));
  const wire::Counter counted = plan({"cycles"}).counters.at(0).description;
  EXPECT_TRUE(counted.is_busy());
  EXPECT_THAT(counted.unsupported_reason(), HasSubstr("count again when that has ended"));
  EXPECT_EQ(list("cpu-cycles").events(0).support(), wire::ListedEvent::SUPPORT_UNTESTED);
  wire::BoardFacts board;
  board.add_clusters()->add_cpus(0);
  EXPECT_EQ(survey_sampling(board, *this).cycles(0), wire::SamplingFacts::EVENT_IN_USE);
  EXPECT_EQ(choose_events({}, kThisThread, {0}, *this).events.at(0).name(), "cpu-clock");
}

TEST_F(TheadPmu, StatNeverOpensMoreThanTheCountersHold) {
  bind_thead_driver("thead_c900_pmu");
  const counting::CounterPlan twice = plan({"cycles", "cycles:u"});
  EXPECT_FALSE(twice.counters.at(0).cpus.empty());
  EXPECT_THAT(twice.counters.at(1).description.unsupported_reason(),
              HasSubstr("the same counter as cycles"));
  const counting::CounterPlan all = plan({"*"});
  ASSERT_GT(all.counters.size(), 16U);
  EXPECT_FALSE(all.counters[15].cpus.empty());
  EXPECT_THAT(all.counters[16].description.unsupported_reason(), HasSubstr("no counter is left"));
}

TEST_F(TheadPmu, AnyOtherDriverIsLeftAlone) {
  const OtherUser other(attr_of("cycles"));
  for (const char* name : {"cycles", "cache-misses", "r0"}) {
    EXPECT_EQ(CounterReservation::admit_trial(attr_of(name)), 0) << name;
  }
}

}  // namespace
}  // namespace flame::agent::perf
