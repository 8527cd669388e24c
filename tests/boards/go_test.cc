// A Go program, which has no unwind tables once it is stripped and keeps its stacks in the heap.

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class GoProgram : public BoardTest {
 protected:
  void SetUp() override {
    const std::string_view name = board().model().name;
    if (name != "local" && name != "riscv64-5.10") GTEST_SKIP() << "runs on another board";
  }

  static std::string program() { return board().workload_path("goroutines"); }
};

TEST_F(GoProgram, HasItsSharesUnderItsCallers) {
  const FoldedStacks stacks = gather([&](const std::string& seconds) {
    // A copy of the heap never ends early, and the default size takes an emulator long.
    return record({"--call-graph", "dwarf,8192", "--", program(), "shares", seconds})
        .stacks.with("main.runRound");
  });
  const std::string round = "runtime.goexit;runtime.main;main.main;main.repeat;main.runRound;";
  expect_shares(stacks,
                {{round + "main.encode;main.mix", 75}, {round + "main.checksum;main.mix", 25}});
  expect_rooted(stacks, "goroutines;runtime.goexit");
}

TEST_F(GoProgram, HasCompleteStacksInTheRuntimeAndAfterAFault) {
  const FoldedStacks stacks = record({"--", program(), "runtime", "2"}).stacks;
  EXPECT_LT(stacks.percent("[[]truncated]"), 3) << stacks.with("[[]truncated]");
  EXPECT_GT(stacks.percent("goroutines;runtime.morestack;...;runtime.newstack"), 0) << stacks;
  EXPECT_GT(stacks.percent("main.makeGarbage;main.buildTree;...;runtime.mallocgc"), 0) << stacks;

  // The faulting function made no call, and on riscv64 it has no frame.
  const FoldedStacks recovering = stacks.with("main.survive.func1");
  EXPECT_GT(recovering.percent("main.main;main.repeat;main.exerciseRuntime;main.survive;main.load;"
                               "runtime.sigpanic;...;main.survive.func1"),
            97)
      << recovering;

  EXPECT_EQ(stacks.with("runtime.newstack;runtime.newstack").total(), 0) << stacks;

  // What lies above a switch of stacks is left from the thread's start, and is no caller.
  for (const std::string name : {"systemstack", "mcall", "morestack"}) {
    const FoldedStacks switched = stacks.with("runtime." + name);
    EXPECT_EQ(switched.without("goroutines;runtime." + name).total(), 0) << switched;
  }
}

}  // namespace
}  // namespace flame::test
