// Other tests' verdicts rest on these helpers.

#include <gtest/gtest.h>

#include <csignal>

#include "common/base/error.h"
#include "tests/support/folded.h"
#include "tests/support/process.h"

namespace flame::test {
namespace {

TEST(FoldedStacks, AChainMatchesOnlyNeighboursInOrder) {
  const FoldedStacks stacks(
      "app;main;a;b 6\napp;main;b;t 3\napp;[truncated];f(int, int);g_[k] 1\n");
  EXPECT_EQ(stacks.percent("main;b"), 30);
  EXPECT_EQ(stacks.percent("main;...;b"), 90);
  EXPECT_EQ(stacks.percent("main;*;b"), 60);
  EXPECT_EQ(stacks.percent("b;main"), 0);
  EXPECT_EQ(stacks.percent("mai"), 0);
  EXPECT_EQ(stacks.percent("[truncated]"), 10);
  EXPECT_EQ(stacks.percent("f(int, int);*_[[]k]"), 10);
  EXPECT_EQ(stacks.without("a").total(), 4);
}

TEST(FoldedStacks, ALineWithNoWeightIsRefused) {
  EXPECT_THROW(FoldedStacks("app;main\n"), base::Error);
  EXPECT_THROW(FoldedStacks("app;main 1x\n"), base::Error);
}

TEST(Process, GetsItsInputAndEnvironmentAndGivesItsOutputAndStatus) {
  const RunResult result = run({"sh", "-c", "cat; echo $WORD >&2; exit 3"},
                               {.environment = {{"WORD", "said"}}, .input = "given"});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.out, "given");
  EXPECT_EQ(result.err, "said\n");
}

TEST(Process, CanBeAwaitedAndSignalled) {
  Process process({"sh", "-c", "echo first; echo now ready; exec sleep 600"});
  EXPECT_EQ(process.wait_for_line("ready"), "now ready");
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait().status, 128 + SIGTERM);
  EXPECT_THROW(process.wait_for_line("never printed"), base::Error);
}

TEST(Process, ThatHangsIsAFailure) {
  EXPECT_THROW(run({"sleep", "600"}, {.timeout = std::chrono::milliseconds(50)}), base::Error);
}

}  // namespace
}  // namespace flame::test
