// Why a loop was late, against what tests/workloads/control_loop.c and cyclictest measure.

#include <algorithm>
#include <sstream>

#include "tests/agent/support/transcript.h"
#include "tests/boards/waits_test.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

using nlohmann::json;

bool has_frame(const json& stack, const std::string& function) {
  return std::ranges::any_of(stack, [&](const json& name) {
    return name.get<std::string>().find(function) != std::string::npos;
  });
}

bool ran_first(const json& wait, const std::string& thread) {
  return !wait.at("ran_instead").empty() && wait.at("ran_instead")[0].at("thread") == thread;
}

// A busy board's clock counts instructions. This machine's also runs while a hypervisor has the
// CPU, which may delay any one timer, so its rarest lengths are left out.
template <typename Base>
class LateLoopTest : public WaitsTest<Base> {
 protected:
  void SetUp() override {
    Base::SetUp();
    if (!board().emulated() && board().run("chrt --fifo 1 true").status != 0) {
      GTEST_SKIP() << "needs a real-time priority";
    }
  }

  // An idle board follows this machine's clock, and its timers are then late by chance.
  void keep_board_busy() {
    if (!board().emulated()) return;
    board().output_of("renice 19 " + filler_.emplace("shares").pid());
  }

  static bool is_main_board() {
    const std::string_view name = board().model().name;
    return name == "riscv64" || name == "riscv64-5.10" || !board().emulated();
  }

  void read_latency() {
    latency_ = json::parse(this->output_of({"latency", this->recording_, "--json"}));
    has_wakeups_ = latency_.at("has_wakeups");
    EXPECT_EQ(bool{mentions(this->messages_, "wakers are unknown")}, !has_wakeups_);
  }

  void record_loop(Arguments words) {
    keep_board_busy();
    words.insert(words.begin(), {"--", board().workload_path("control-loop")});
    ASSERT_NO_FATAL_FAILURE(this->record_waits(words));
    read_latency();
  }

  // The single waits of a thread that pass the test, longest first.
  std::vector<json> waits_of(const std::string& thread,
                             const std::function<bool(const json&)>& test) const {
    std::vector<json> found;
    for (const json& wait : latency_.at("longest")) {
      if (wait.at("thread") == thread && test(wait)) found.push_back(wait);
    }
    std::ranges::sort(found, std::greater{}, us_of);
    return found;
  }

  std::vector<json> lock_waits() const {
    return waits_of("control", [](const json& wait) {
      return wait.at("state") == "sleeping" && us_of(wait) > 5000 &&
             has_frame(wait.at("stack"), "futex");
    });
  }

  // The row with the most waits.
  json usual_waits_of(const std::string& thread, const std::string& state) const {
    json most = {{"count", 0}};
    for (const json& row : latency_.at("waits")) {
      if (row.at("thread") != thread || row.at("state") != state) continue;
      if (row.at("count") > most.at("count")) most = row;
    }
    return most;
  }

  static double us_of(const json& wait) { return wait.at("duration_us"); }

  static void expect_close(const std::string& what, double found, double truth) {
    fmt::print("  {:+.2f}% of {:.0f}: {}\n", 100 * (found / truth - 1), truth, what);
    EXPECT_NEAR(found, truth, truth * 0.05) << what;
  }

  void expect_printed(const std::string& name, double found) const {
    expect_close(name, found, this->printed_us(name));
  }

  std::optional<BoardJob> filler_;
  json latency_;
  bool has_wakeups_ = false;
};

using LateLoop = LateLoopTest<BoardTest>;
using LateLoopUnprivileged = LateLoopTest<UnprivilegedTest>;

TEST_F(LateLoop, ALockHolderAndAnotherProcessAreTheFirstCauses) {
  const BoardJob bus(board().workload_path("control-loop") + " 600 bus-only");
  ASSERT_NO_FATAL_FAILURE(record_loop({"1.6", "lock"}));
  if (board().emulated()) {
    EXPECT_EQ(has_wakeups_, !board().model().has_c910_kernel());
  }
  std::istringstream text(output_of({"latency", recording_}));
  std::string head;
  for (std::string line; std::ranges::count(head, '\n') < 10 && std::getline(text, line);) {
    head += line + '\n';
  }
  EXPECT_TRUE(mentions(head, "canbusd"));
  EXPECT_TRUE(mentions(head, "control waited"));

  const std::vector<json> locked = lock_waits();
  const std::vector<json> behind_bus = waits_of(
      "control", [](const json& wait) { return ran_first(wait, "canbusd") && us_of(wait) > 5000; });
  ASSERT_FALSE(locked.empty() || behind_bus.empty()) << head;
  EXPECT_EQ(locked.size(), printed_us("lock_count"));
  EXPECT_EQ(locked[0].at("stack_is_borrowed"), false);
  expect_printed("lock_p50_us", us_of(locked[locked.size() / 2]));
  const json ticks = usual_waits_of("control", "sleeping");
  // The program's own figure includes the wait for a CPU.
  const double runnable_us =
      has_wakeups_ ? usual_waits_of("control", "runnable").at("p50_us").get<double>() : 0;
  expect_printed("sleep_p50_us", ticks.at("p50_us").get<double>() + runnable_us);
  if (board().emulated()) {
    EXPECT_EQ(behind_bus.size(), printed_us("late_count"));
    expect_printed("lock_max_us", us_of(locked[0]));
  }

  if (!has_wakeups_) {
    EXPECT_EQ(waits_of("control", [](const json& wait) { return wait.at("woken_by") != nullptr; }),
              std::vector<json>{});
    if (!board().emulated()) return;
    expect_printed("sleep_max_us", us_of(behind_bus[0]));
    EXPECT_TRUE(mentions(messages_, "CONFIG_FTRACE=y"));
    return;
  }
  EXPECT_TRUE(mentions(head, "for a lock in publish_state, until logger released it in flush_log"));
  EXPECT_EQ(ticks.at("count"), printed_us("sleep_count"));
  EXPECT_EQ(behind_bus[0].at("state"), "runnable");
  if (board().emulated()) expect_printed("late_max_us", us_of(behind_bus[0]));
  const json& holder = locked[0].at("chain").at(0);
  EXPECT_TRUE(has_frame(holder.at("stack"), "wait_for_disk")) << holder;
  EXPECT_EQ(holder.at("woken_by").at("kind"), "timer") << holder;
}

TEST_F(LateLoop, AMillisecondLoopHasItsCountAndItsPercentiles) {
  if (!is_main_board()) GTEST_SKIP() << "another architecture adds nothing";
  ASSERT_NO_FATAL_FAILURE(record_loop({"1.1", "1ms", "lock"}));
  EXPECT_EQ(lock_waits().size(), printed_us("lock_count"));
  const json ticks = usual_waits_of("control", "sleeping");
  expect_printed("sleep_count", ticks.at("count"));
  // The program times a whole call. That includes the wait for a CPU, and the call's work on the
  // CPU, in which a board's copy of the stack counts.
  const double rest_us = !has_wakeups_
                             ? 0
                             : usual_waits_of("control", "runnable").at("p50_us").get<double>() +
                                   (board().emulated() ? 50 : 0);
  expect_printed("sleep_p50_us", ticks.at("p50_us").get<double>() + rest_us);
  if (!board().emulated()) return;
  // In its slowest calls, the thread was also interrupted as it ran.
  constexpr double kInterruptUs = 25;
  expect_printed("sleep_p99_us", ticks.at("p99_us").get<double>() + rest_us + kInterruptUs);
}

TEST_F(LateLoop, TheLongWaitsForABusyLockHaveBothStacks) {
  if (board().model().has_c910_kernel()) GTEST_SKIP() << "has no tracepoints";
  if (!is_main_board()) GTEST_SKIP() << "another architecture adds nothing";
  ASSERT_NO_FATAL_FAILURE(record_loop({"2.6", "1ms", "lock", "busy"}));
  if (!has_wakeups_ && !board().emulated()) GTEST_SKIP() << "needs tracepoints";
  const std::vector<json> explained = waits_of("control", [](const json& wait) {
    const json& waker = wait.at("woken_by");
    return us_of(wait) > 5000 && wait.at("stack_is_borrowed") == false &&
           has_frame(wait.at("stack"), "publish_state") && waker != nullptr &&
           has_frame(waker.at("stack"), "flush_log");
  });
  // Of five. The last may be cut short, and a busy machine may delay the loop past another.
  EXPECT_GE(explained.size(), board().emulated() ? 4U : 3U) << output_of({"latency", recording_});
}

TEST_F(LateLoop, WakeupLatencyAgreesWithCyclictest) {
  if (!is_main_board()) GTEST_SKIP() << "has no cyclictest";
  const BoardJob bus(board().workload_path("control-loop") + " 600 bus-only");
  const std::string cyclictest =
      board().emulated() ? "/rt-tests/loader --library-path /rt-tests /rt-tests/cyclictest"
                         : "taskset 1 cyclictest";
  keep_board_busy();
  constexpr double kIntervalUs = 2000;
  // It cannot time its own start or its own work, so canbusd must begin while it sleeps. An empty
  // control-loop ends well before canbusd's turn, and then both keep to the clock.
  const std::string script =
      fmt::format("{} 0; {} --default-system -v -p 50 -i 2000 -l 750 --secaligned=500",
                  board().workload_path("control-loop"), cyclictest);
  ASSERT_NO_FATAL_FAILURE(record_waits({"--", "sh", "-c", script}));
  read_latency();
  std::vector<double> truth_us;
  std::istringstream lines(messages_);
  for (std::string line; std::getline(lines, line);) {
    int thread = 0, cycle = 0, us = 0;
    if (std::sscanf(line.c_str(), "%d:%d:%d", &thread, &cycle, &us) == 3) truth_us.push_back(us);
  }
  ASSERT_GT(truth_us.size(), 700U) << messages_;
  std::ranges::sort(truth_us);

  // Without wake-ups, a wait begins an interval before its timer, at most.
  std::vector<double> found_us;
  for (const json& wait : latency_.at("longest")) {
    if (!ran_first(wait, "canbusd") || wait.at("tid") == wait.at("pid")) continue;
    found_us.push_back(us_of(wait) - (has_wakeups_ ? 0 : kIntervalUs));
  }
  ASSERT_GE(found_us.size(), 2U);
  std::ranges::sort(found_us);
  const double ours_us = found_us[found_us.size() / 2];
  const auto distance = [&](double us) { return std::abs(us - ours_us); };
  EXPECT_GT(ours_us, 15'000);
  expect_close("cyclictest's latency behind canbusd", ours_us,
               std::ranges::min(truth_us, {}, distance));
  if (board().emulated()) expect_close("cyclictest's maximum", found_us.back(), truth_us.back());
  if (!has_wakeups_) return;
  // cyclictest also counts the interrupt's entry, and the return to the program.
  const double median_us =
      usual_waits_of(board().emulated() ? "loader" : "cyclictest", "runnable").at("p50_us");
  fmt::print("  median {:.1f} us, of cyclictest's {}\n", median_us, truth_us[truth_us.size() / 2]);
  EXPECT_GT(median_us, 0);
  EXPECT_LE(median_us, truth_us[truth_us.size() / 2] + 1);
}

TEST_F(LateLoop, AStormCostsNoLongWaitItsCauseAndTheAgentLittleMemory) {
  if (!is_main_board()) GTEST_SKIP() << "another architecture adds nothing";
  // The command's parent is the agent's helper.
  const std::string script = fmt::format(
      "agent=$(cut -d' ' -f4 /proc/$PPID/stat); "
      "heap() {{ sleep 1; echo $1 $(grep RssAnon /proc/$agent/status | tr -cd 0-9); }}; "
      "{} 2.1 lock storm & heap early_kib; heap late_kib; wait",
      board().workload_path("control-loop"));
  ASSERT_NO_FATAL_FAILURE(record_waits({"--", "sh", "-c", script}));
  read_latency();
  fmt::print("  {:.0f} switches a second; the agent's heap went from {} to {} KiB\n",
             2 * printed_us("trips_per_s"), printed_us("early_kib"), printed_us("late_kib"));
  EXPECT_LT(printed_us("late_kib"), printed_us("early_kib") + 2048);
  EXPECT_FALSE(mentions(messages_, "[state not recorded]"));

  // Where stacks come from /proc, a storm may keep the agent from looking in time. The length then
  // tells: the loop's first sleep takes up to 13 ms, and a wait for the lock at least 15.
  std::vector<json> locked = lock_waits();
  if (!has_wakeups_ && board().emulated()) {
    const auto is_long_without_stack = [](const json& wait) {
      return us_of(wait) > 15'000 && has_frame(wait.at("stack"), "[stack not recorded]");
    };
    std::ranges::copy(waits_of("control", is_long_without_stack), std::back_inserter(locked));
    std::ranges::sort(locked, std::greater{}, us_of);
  }
  ASSERT_EQ(locked.size(), printed_us("lock_count"));
  expect_printed("lock_p50_us", us_of(locked[locked.size() / 2]));
  if (!has_wakeups_) return;
  for (const json& wait : locked) EXPECT_EQ(wait.at("woken_by").at("thread"), "logger");
  const auto is_explained = [](const json& wait) {
    return has_frame(wait.at("woken_by").at("stack"), "flush_log");
  };
  // Until the storm's own wake-ups are filtered out, they may crowd out one stack.
  EXPECT_GE(std::ranges::count_if(locked, is_explained) + 1, std::ssize(locked));
}

TEST_F(LateLoop, AWakerOutsideTheTargetIsNamedAndNothingOfItsMemoryIsRecorded) {
  if (board().model().has_c910_kernel()) GTEST_SKIP() << "has no tracepoints";
  const std::string fifo = board().emulated() ? "/tmp/wakers.fifo" : new_recording_path();
  board().output_of("mkfifo " + fifo);
  // With frame pointers, neither the registers nor the kernel's walk of the stack are scrubbed.
  for (const char* call_graph : {"dwarf", "fp"}) {
    const BoardJob outsider("sh -c 'while echo; do sleep 0.02; done >" + fifo + "'");
    ASSERT_NO_FATAL_FAILURE(record_waits({"--call-graph", call_graph, "--", "dd", "if=" + fifo,
                                          "of=/dev/null", "bs=1", "count=10"}));
    read_latency();
    if (!has_wakeups_ && !board().emulated()) GTEST_SKIP() << "needs tracepoints";
    const std::vector<json> woken = waits_of("dd", [&](const json& wait) {
      const json& waker = wait.at("woken_by");
      return waker != nullptr && waker.at("pid") == std::stoi(outsider.pid()) &&
             has_frame(waker.at("stack"), "pipe_write");
    });
    ASSERT_FALSE(woken.empty()) << latency_.at("longest");
    EXPECT_EQ(woken[0].at("woken_by").at("thread"), "sh");

    const Transcript transcript(read_file(recording_));
    for (wire::Sample sample : transcript.samples) {
      if (sample.pid() == woken[0].at("pid")) continue;
      sample.clear_event();
      sample.clear_in_kernel();
      sample.clear_kernel_chain();
      sample.clear_wait_stack();
      sample.clear_vector_bytes();
      EXPECT_EQ(sample.ByteSizeLong(), 0U) << "a sample of process " << sample.pid();
    }
    for (const wire::Record& record : transcript.records) {
      EXPECT_TRUE(!record.has_mapping() || record.mapping().pid() == woken[0].at("pid"));
    }
  }
  board().output_of("rm " + fifo);
}

TEST_F(LateLoopUnprivileged, AUserGetsItsOwnThreadsThatRanInsteadAndTheKernelsTotals) {
  if (!is_main_board()) GTEST_SKIP() << "another architecture adds nothing";
  start_agent(2);
  ASSERT_NO_FATAL_FAILURE(record_waits(
      {"--", "sh", "-c", "cd /opt; ./in-libc 1.3 & ./shares 1.3; wait"}, board().spare_address()));
  read_latency();
  EXPECT_FALSE(has_wakeups_);
  EXPECT_TRUE(mentions(messages_, "only root sees which other processes ran instead"));
  EXPECT_FALSE(waits_of("shares", [](const json& wait) {
                 return wait.at("state") == "preempted" && ran_first(wait, "in-libc");
               }).empty());
  if (board().model().has_c910_kernel()) {
    EXPECT_TRUE(mentions(messages_, "CONFIG_SCHEDSTATS=y"));
    EXPECT_TRUE(latency_.at("run_queue").empty());
    return;
  }
  double counted_us = 0;
  for (const json& thread : latency_.at("run_queue")) {
    if (thread.at("thread") == "shares") counted_us += thread.at("total_us").get<double>();
  }
  // The kernel's count of the last quarter of a second goes with the thread.
  const auto preempted_us = static_cast<double>(view("off-cpu").with("shares").total());
  EXPECT_LT(counted_us, 1.05 * preempted_us);
  EXPECT_GT(counted_us, 0.95 * preempted_us - 250'000);
}

}  // namespace
}  // namespace flame::test
