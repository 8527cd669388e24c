// The board is reset in the middle of two recordings, as by its watchdog.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "common/base/error.h"
#include "tests/boards/board.h"
#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

// The emulator takes connections even while the board cannot.
void await_next_boot() {
  for (int tries = 0; tries < 600; ++tries) {
    try {
      if (board().run("test -e /tmp/agent.log").status == 1) return;
    } catch (const base::Error&) {
      // It is still booting.
    }
    usleep(200'000);
  }
  throw base::Error("the board did not come back");
}

constexpr int kSeconds = 5;

// The gateway is always busy, but two agents and the sending of binaries take some of the only CPU.
void expect_all_but_two_seconds(const Workstation& user, const std::string& recording) {
  const RunResult exported = user.flamehost({"export", recording});
  const uint64_t samples = FoldedStacks(exported.out).total();
  fmt::print("  {} holds {} samples of {} s\n", recording, samples, kSeconds);
  EXPECT_GE(samples, 80U * (kSeconds - 2)) << exported.err;
  EXPECT_NE(exported.err.find("breaks off after"), std::string::npos) << exported.err;
}

TEST(Reset, LeavesBothTheHostAndTheBoardsDiskWithAllButTheLastMoments) {
  if (board().model().name != "riscv64-5.10-disk") GTEST_SKIP() << "it needs a board of its own";
  const Workstation user;
  board().output_of(
      "mkdir /disk && mount -t ext4 /dev/vda /disk && { gateway 600 >/dev/null 2>&1 & }");
  // It runs only while both record, and only for kSeconds.
  board().wait_until("kill -STOP $(pidof gateway)");
  board().output_of(
      "flameagent record --name gateway -e cpu-clock:u -o /disk/own.flame >/dev/null 2>&1 &");
  board().wait_until("test -s /disk/own.flame");
  Process host(
      {flamehost_path(), "connect", board().address(), "--name", "gateway", "-e", "cpu-clock:u",
       "-o", "run.flame", "-s", unstripped_workloads("riscv64")},
      user.options({.environment = {{"FLAME_TOKEN", kToken}, {"FLAME_LINK_TIMEOUT", "15s"}}}));
  host.wait_for_line("Ctrl-C ends it");
  board().output_of(fmt::format(
      "(kill -CONT $(pidof gateway); sleep {}; echo b >/proc/sysrq-trigger) >/dev/null 2>&1 &",
      kSeconds));

  const RunResult connected = host.wait();
  EXPECT_EQ(connected.status, 1) << connected;
  EXPECT_TRUE(std::filesystem::exists(user.home() / "run.html"));
  expect_all_but_two_seconds(user, "run.flame");

  await_next_boot();
  board().output_of("mkdir /disk && mount -t ext4 /dev/vda /disk");
  write_file(user.home() / "own.flame", board().fetch("/disk/own.flame"));
  expect_all_but_two_seconds(user, "own.flame");
}

}  // namespace
}  // namespace flame::test
