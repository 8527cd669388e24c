// The link goes for good in the middle of a recording, and the workstation began with no libc.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "tests/boards/board_test.h"
#include "tests/support/eventually.h"

namespace flame::test {
namespace {

using EarlyFetch = EmulatedBoardTest;

TEST_F(EarlyFetch, LeavesWholeStacksThoughTheLinkNeverReturns) {
  if (board().model().name != "riscv64-5.10") GTEST_SKIP() << "one board will do";
  const Workstation user;
  const BoardJob target("shares 600");
  const BoardJob agent(
      fmt::format("env FLAME_TOKEN={} flameagent --listen 0.0.0.0:{}", kToken, Board::kSparePort));
  board().wait_for_listener(Board::kSparePort);
  Process host(
      {flamehost_path(), "connect", board().spare_address(), "-p", target.pid(), "-d", "8h", "-o",
       "run.flame", "-s", unstripped_workloads("riscv64"), "--reconnect-for", "1s"},
      user.options({.environment = {{"FLAME_TOKEN", kToken}}}));
  const uint64_t libc_bytes = std::stoul(board().output_of(
      fmt::format("wc -c <$(grep -m1 -o '/.*libc.so.6' /proc/{}/maps)", target.pid())));
  const auto is_libc = [&](const std::filesystem::directory_entry& entry) {
    std::error_code gone;
    return entry.path().extension() == ".v1" && entry.file_size(gone) >= libc_bytes;
  };
  ASSERT_TRUE(eventually([&] {
    std::error_code absent;
    return std::ranges::any_of(
        std::filesystem::recursive_directory_iterator(user.home() / "cache", absent), is_libc);
  })) << host.err();
  board().output_of("kill -KILL " + agent.pid());

  const RunResult connected = host.wait();
  EXPECT_EQ(connected.status, 1) << connected;
  std::filesystem::remove_all(user.home() / "cache");
  const FoldedStacks stacks(user.flamehost({"export", "run.flame"}).out);
  EXPECT_GE(stacks.total(), 50U);
  expect_rooted(stacks, "shares;_start;...;main", 100);
}

}  // namespace
}  // namespace flame::test
