// The link to a board breaks in the middle of a recording.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/agent/support/relay.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Outage = BoardTest;

TEST_F(Outage, OfTenSecondsLosesNoSampleAtTheDefaultRate) {
  if (board().model().name != "riscv64-5.10") GTEST_SKIP() << "one board is enough";
  constexpr int kSeconds = 14;
  const std::string address = board().address();
  Relay relay(std::stoi(address.substr(address.rfind(':') + 1)));
  const Workstation user;
  Process host(
      {flamehost_path(), "connect", relay.address(), "--reconnect-for", "10m", "-o",
       new_recording_path(), "--", board().workload_path("gateway"), std::to_string(kSeconds)},
      user.options(
          {.environment = {{"FLAME_TOKEN", kToken}}, .timeout = std::chrono::minutes(10)}));
  host.wait_for_line("Ctrl-C ends it");
  relay.hang_up();
  host.wait_for_line("is down");
  board().output_of("sleep 10");
  relay.recover();
  const RunResult result = host.wait();
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_TRUE(mentions(result.err, "is back after"));

  const auto report =
      nlohmann::json::parse(user.flamehost({"report", last_recording_path(), "--json"}).out);
  fmt::print("  {} samples of {} s\n", report["samples"].get<int>(), kSeconds);
  EXPECT_EQ(report["lost"], 0);
  EXPECT_GE(report["samples"], 85 * kSeconds);  // The gateway is always busy.
  EXPECT_GE(report["complete_stacks"], 0.97);
}

}  // namespace
}  // namespace flame::test
