// A board with about 30 MiB records into RAM until it has to stop.

#include <fmt/core.h>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

TEST(SmallMemory, IsNotFilledByARecording) {
  if (board().model().name != "riscv64-5.10-small") GTEST_SKIP() << "it needs a board of its own";
  board().output_of("mkdir /ram && mount -t ramfs none /ram");
  const BoardJob job("wander");
  // Or the recording would take minutes to get there. The agent itself needs about half of it.
  const int spare_kib =
      std::stoi(board().output_of("awk '/MemAvailable/ {print $2}' /proc/meminfo"));
  board().output_of(
      fmt::format("dd if=/dev/zero of=/ram/ballast bs=1k count={}", spare_kib - 9000));
  const std::string record = "flameagent record -F 999 -o /ram/run.flame -p " + job.pid();
  const RunResult filled = board().run(record);
  fmt::print("{}", filled.err);
  EXPECT_EQ(filled.status, 1) << filled;
  EXPECT_TRUE(mentions(filled.err, "ended early: /ram/run.flame is in RAM"));

  EXPECT_EQ(board().run("dd if=/dev/zero of=/dev/null bs=6000k count=1").status, 0);
  EXPECT_EQ(board().run("kill -0 " + job.pid()).status, 0);
  EXPECT_EQ(board().take_kernel_warnings(), "");
}

}  // namespace
}  // namespace flame::test
