// What a new user sees of a busy board, with no flag but -s.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "common/base/strings.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class FirstScreen : public BoardTest {
 protected:
  void SetUp() override {
    if (board().model().name != "riscv64-5.10") GTEST_SKIP() << "the board plays no part";
  }
};

TEST_F(FirstScreen, NamesTheFunctionThatAsksALibraryForTooMuch) {
  const BoardJob broker("broker");
  const BoardJob script("lua5.4 -e 'while true do local s = (\"x\"):rep(50) end'");
  const BoardJob shell("sh -c 'while :; do cat /proc/meminfo >/dev/null; sleep 0.2; done'");
  board().wait_until(fmt::format("grep -q worker-3 /proc/{}/task/*/comm", broker.pid()));
  const Workstation user;
  const auto succeed = [&](const Arguments& arguments) {
    RunResult result = user.flamehost(
        arguments, {.environment = {{"FLAME_TOKEN", kToken}}, .timeout = std::chrono::minutes(4)});
    EXPECT_EQ(result.status, 0) << result;
    return result;
  };

  const RunResult connected = succeed({"connect", board().address(), "-a", "-d", "3s", "-o",
                                       "run.flame", "-s", unstripped_workloads("riscv64")});
  const std::vector<std::string_view> lines = base::split(connected.out, "\n");
  ASSERT_GT(lines.size(), 10) << connected;
  EXPECT_THAT(lines[2], testing::ContainsRegex("^Processes +[0-9.]+% broker · .*lua5.4"));
  EXPECT_THAT(lines[3], testing::ContainsRegex("^Your code .*::topic_matches +broker.cc:23 "));
  EXPECT_THAT(connected.out, testing::ContainsRegex("broker → worker-\\* → .*topic_matches → "));
  const auto is_warning = [](std::string_view line) { return line.starts_with("warning: "); };
  EXPECT_LE(std::ranges::count_if(base::split(connected.err, "\n"), is_warning), 3) << connected;

  // The recording knows the user's code by itself.
  const auto report =
      nlohmann::json::parse(succeed({"report", "run.flame", "--own", "--json"}).out);
  EXPECT_EQ(report.at("own_code"), "symbols");
  EXPECT_GT(report.at("functions").at(0).at("self_percent"), 35);
  for (const auto& function : report.at("functions")) {
    EXPECT_EQ(function.at("module"), "/opt/broker") << function;
    EXPECT_THAT(function.at("name").get<std::string>(), Not(testing::StartsWith("std::")));
  }
  succeed({"flame", "run.flame", "-o", "run.svg"});
  const std::string svg = read_file(user.home() / "run.svg");
  EXPECT_THAT(svg, testing::AllOf(HasSubstr("<title>worker-* ("), Not(HasSubstr("worker-1"))));
  EXPECT_THAT(succeed({"export", "run.flame"}).out, HasSubstr("\nworker-1;"));
}

TEST_F(FirstScreen, HasTheAgentsFramesNamedAndDoesNotTakeThemForTheUsers) {
  // Taking the samples of a program that never rests keeps the agent at work.
  const BoardJob shell("sh -c 'while :; do :; done'");
  const Profiled profiled = record({"-a", "-d", "2s"});
  EXPECT_THAT(profiled.messages, Not(HasSubstr("flameagent has unnamed frames")));
  EXPECT_THAT(profiled.messages, HasSubstr("No function is known to be yours"));
  EXPECT_GT(profiled.stacks.with("*flame::agent::*").total(), 0) << profiled.stacks;
}

}  // namespace
}  // namespace flame::test
