// The loads' own checks, on each kind of core and kernel. No test board has a sensor or throttles.

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Stress = BoardTest;

std::string child_of(const Process& parent) {
  const std::string pid = std::to_string(parent.pid());
  return std::to_string(std::stoi(read_file("/proc/" + pid + "/task/" + pid + "/children")));
}

TEST_F(Stress, EveryLoadVerifiesItsWorkWhileTheBoardIsProfiled) {
  const Workstation user;
  Process host({flamehost_path(), "stress", board().address(), "-d", "10m", "--memory", "2M",
                "--file-size", "1M", "--write-limit", "2M", "--dir", "/tmp", "--json"},
               user.options({.environment = {{"FLAME_TOKEN", kToken}}}));
  host.wait_for_line("rounds/s");
  // This machine may not allow the whole system, and its agent is the child of that flamehost.
  Arguments flags{"-d", "1s", "-a"};
  if (!board().emulated()) flags = {"-d", "1s", "-p", child_of(host)};
  const Profiled profiled = record(flags);
  host.signal(SIGINT);
  const RunResult result = host.wait();
  ASSERT_EQ(result.status, 0) << result;

  EXPECT_GT(profiled.stacks.percent("load-cpu"), 0) << profiled.messages;
  const auto report = nlohmann::json::parse(result.out);
  EXPECT_EQ(report.at("ending"), "interrupted");
  if (board().emulated()) {
    EXPECT_EQ(report.at("emulated"), true);
  }
  EXPECT_GT(report.at("clusters").at(0).at("measured_mhz").at(0), 0);
  EXPECT_EQ(report.at("loads").size(), 4U);
  for (const auto& load : report.at("loads")) EXPECT_GT(load.at("verified"), 0) << load;
}

}  // namespace
}  // namespace flame::test
