// Events other than processor time, and what `list` says of a running kernel.

#include <map>
#include <nlohmann/json.hpp>

#include "tests/agent/support/transcript.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class Events : public BoardTest {
 protected:
  RunResult succeeded(const Arguments& arguments) const {
    RunResult result = flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result;
  }
  // The rings hold every sample, so the counts are exact however late the agent runs.
  RunResult record_faults(const std::string& events) {
    recording = new_recording_path();
    return succeeded({"connect", board().address(), "-e", events, "-o", recording, "-s", symbols,
                      "--", board().workload_path("faults")});
  }
  FoldedStacks view(const std::string& name) const {
    return FoldedStacks(
        succeeded({"export", recording, "-f", "folded", "--view", name, "-s", symbols}).out);
  }

  std::string symbols = unstripped_workloads(board().model().arch);
  std::string recording;
};

TEST_F(Events, EachPageFaultIsChargedToItsStackBesideAnotherEvent) {
  const RunResult connected = record_faults("cpu-clock,faults");
  EXPECT_NE(connected.err.find("also show page-faults"), std::string::npos) << connected;
  const FoldedStacks faults = view("faults");
  EXPECT_EQ(faults.with("main;fill_cache;touch").total(), 300) << faults;
  EXPECT_EQ(faults.with("main;fill_index;touch").total(), 100) << faults;
  const FoldedStacks on_stack = faults.with("grow_stack");
  EXPECT_GE(on_stack.total(), 3) << faults;
  EXPECT_EQ(on_stack.percent("_start;...;main;grow_stack"), 100) << on_stack;
  EXPECT_LT(view("cpu").with("touch").total(), 100);

  const RunResult missing = flamehost({"report", recording, "--view", "wall"});
  EXPECT_EQ(missing.status, 1);
  EXPECT_NE(missing.err.find("only cpu-clock, page-faults; record with --off-cpu"),
            std::string::npos)
      << missing;
}

TEST_F(Events, EachHasItsOwnPeriod) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  record_faults("faults,minor-faults/period=10/");
  EXPECT_EQ(view("page-faults").with("touch").total(), 400);
  EXPECT_NEAR(view("minor-faults").with("touch").total(), 40, 4);
}

TEST_F(Events, ATracepointIsListedAndGivesASampleEachTime) {
  if (!board().emulated() || board().model().has_c910_kernel())
    GTEST_SKIP() << "needs root and tracefs";
  const std::string listed = succeeded({"list", board().address(), "getppid"}).out;
  EXPECT_EQ(listed, "Tracepoints\n  syscalls:sys_enter_getppid\n  syscalls:sys_exit_getppid\n");
  record_faults("syscalls:sys_enter_getpp*");
  const FoldedStacks calls = view("syscalls:sys_enter_getppid");
  EXPECT_EQ(calls.total(), 10) << calls;
  EXPECT_EQ(calls.percent("main;ask_parent"), 100) << calls;
}

TEST_F(Events, OutsideAnInterruptARiscvKernelIsNotAskedToFollowFramePointers) {
  if (board().model().name != "riscv64") GTEST_SKIP() << "needs RISC-V, and stacks at a switch";
  for (const char* flag : {"--off-cpu", "--event=faults"}) {
    recording = new_recording_path();
    const RunResult connected =
        succeeded({"connect", board().address(), "--call-graph", "fp", flag, "-o", recording, "-s",
                   symbols, "--", board().workload_path("faults")});
    EXPECT_TRUE(mentions(connected.err, "using --call-graph dwarf"));
    for (const wire::Sample& sample : Transcript(read_file(recording)).samples) {
      ASSERT_EQ(sample.user_chain_size(), 0) << flag;
    }
  }
  EXPECT_EQ(view("faults").with("_start;...;main;fill_cache;touch").total(), 300);
}

TEST_F(Events, ListTellsWhatSamples) {
  const auto json = nlohmann::json::parse(succeeded({"list", board().address(), "--json"}).out);
  std::map<std::string, std::string> support;
  for (const auto& event : json["events"]) support[event["name"]] = event["support"];
  EXPECT_EQ(support["cpu-clock"], "samples");
  EXPECT_EQ(support["page-faults"], "samples");
  EXPECT_EQ(support["emulation-faults"], "opens");
  if (!board().emulated()) return;
  EXPECT_EQ(support["cycles"] == "samples", board().model().cycles == Cycles::kSample) << json;
  EXPECT_EQ(support["node-prefetch-misses"], "unsupported");
  if (board().model().has_c910_kernel()) return;
  std::map<std::string, int> tracepoints;
  for (const auto& entry : json["tracepoint_categories"])
    tracepoints[entry["name"]] = entry["tracepoints"];
  EXPECT_EQ(std::to_string(tracepoints["sched"]) + "\n",
            board().output_of("ls /sys/kernel/tracing/events/sched/*/id | wc -l"));
}

}  // namespace
}  // namespace flame::test
