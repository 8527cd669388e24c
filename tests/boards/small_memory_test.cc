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
  // Another writer leaves it about 500 KiB above its reserve, or it would take minutes.
  const RunResult filled = board().run(
      record +
      " & until [ -s /ram/run.flame ] || ! kill -0 $!; do sleep 0.2; done; "
      "dd if=/dev/zero of=/ram/other bs=16k 2>/dev/null "
      "count=$(awk '/MemAvailable/ {print int(($2 - 4600) / 16)}' /proc/meminfo); wait $!");
  fmt::print("{}", filled.err);
  EXPECT_EQ(filled.status, 1) << filled;
  EXPECT_TRUE(mentions(filled.err, "ended early: /ram/run.flame is in RAM"));

  EXPECT_EQ(board().run("dd if=/dev/zero of=/dev/null bs=6000k count=1").status, 0);
  board().output_of("dd if=/dev/zero of=/ram/more bs=16k count=192");
  EXPECT_TRUE(mentions(board().run(record).err, "there is no room to record"));
  EXPECT_EQ(board().run("test -e /ram/run.flame.old").status, 1);
  EXPECT_EQ(board().run("kill -0 " + job.pid()).status, 0);
  EXPECT_EQ(board().take_kernel_warnings(), "");
}

}  // namespace
}  // namespace flame::test
