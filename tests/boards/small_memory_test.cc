// A board with about 30 MiB records into RAM until it has to stop.

#include <fmt/core.h>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

TEST(SmallMemory, IsNotFilledByARecording) {
  if (board().model().name != "riscv64-5.10-small") GTEST_SKIP() << "it needs a board of its own";
  board().output_of("mkdir /ram && mount -t ramfs none /ram");
  const BoardJob job("wander");
  const std::string record = "flameagent record -F 999 -o /ram/run.flame -p " + job.pid();
  const RunResult filled = board().run(record);
  fmt::print("{}", filled.err);
  EXPECT_EQ(filled.status, 1) << filled;
  EXPECT_TRUE(mentions(filled.err, "ended early: /ram/run.flame is in RAM"));

  // The earlier recording is kept, so the next has less room, or none.
  EXPECT_EQ(board().run(record + " -d 1s; test -s /ram/run.flame").status, 0);
  EXPECT_EQ(board().run("dd if=/dev/zero of=/dev/null bs=6000k count=1").status, 0);
  EXPECT_EQ(board().run("kill -0 " + job.pid()).status, 0);
  EXPECT_EQ(board().take_kernel_warnings(), "");
}

}  // namespace
}  // namespace flame::test
