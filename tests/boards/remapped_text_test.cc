// Code that a program has copied to other memory at its own address: see
// tests/workloads/remapped.c.

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class RemappedText : public BoardTest {
 protected:
  // The code's segment starts with the ELF header on aarch64, and not on x86-64.
  void SetUp() override {
    if (board().emulated() && board().model().name != "aarch64") {
      GTEST_SKIP() << "runs on another board";
    }
    if (board().output_of("id -u") != "0\n") GTEST_SKIP() << "needs root";
  }

  // The agent must see the process alive, however busy this machine is.
  FoldedStacks started(const std::string& way, Arguments flags = {}) {
    flags.insert(flags.end(), {"--", board().workload_path("remapped"), "0.8", way});
    return record(flags).stacks.with("copied");
  }

  FoldedStacks attached(const std::string& way) {
    const BoardJob program("remapped 600 " + way);
    board().wait_until("grep -q copied /proc/" + program.pid() + "/comm");
    return record({"-p", program.pid(), "-d", "0.4s"}).stacks;
  }

  static void expect_names_and_callers(const FoldedStacks& stacks) {
    EXPECT_GT(stacks.percent("_start;...;main;in_program;spin"), 20) << stacks;
    EXPECT_GT(stacks.percent("_start;...;main;plugin_entry;plugin_filter;spin"), 20) << stacks;
    expect_rooted(stacks, "copied;_start;...;main", 90);
  }
};

TEST_F(RemappedText, InAnonymousMemoryIsItsFiles) {
  if (board().emulated()) GTEST_SKIP() << "does not depend on the board";
  expect_names_and_callers(started("anonymous"));
  expect_names_and_callers(attached("anonymous"));
}

TEST_F(RemappedText, InAMemfdIsItsFilesToBothUnwinders) {
  expect_names_and_callers(started("memfd", {"--unwind", "board"}));
  expect_names_and_callers(attached("memfd"));
}

TEST_F(RemappedText, OtherCodeAtTheSameAddressIsNot) {
  if (board().emulated()) GTEST_SKIP() << "does not depend on the board";
  for (const FoldedStacks& stacks : {started("generated"), attached("generated")}) {
    EXPECT_GT(stacks.percent("[[]anon]*"), 20) << stacks;
    EXPECT_EQ(stacks.with("*plugin*").total(), 0) << stacks;
  }
}

}  // namespace
}  // namespace flame::test
