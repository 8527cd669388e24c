// The probes' own checks, on each kind of core and kernel. An emulator's scores are not tested.

#include <cstdio>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Bench = BoardTest;

TEST_F(Bench, FromTheHostTheWholeSurveyValidatesAndAnEmulatorIsFlagged) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  const RunResult result = flamehost({"bench", board().address(), "--quick", "--json"});
  ASSERT_EQ(result.status, 0) << result;
  const auto report = nlohmann::json::parse(result.out).at("boards").at(0);
  EXPECT_EQ(report.at("clock").at("source"), "measured");
  if (board().emulated()) {
    EXPECT_NE(result.err.find("this is an emulator"), std::string::npos) << result;
  }

  std::set<std::string> measured;
  for (const auto& score : report.at("results")) {
    EXPECT_EQ(score.at("valid"), true) << score;
    if (score.at("value") > 0) {
      measured.insert(score.at("probe").get<std::string>() + " " +
                      score.at("metric").get<std::string>());
    }
  }
  // An emulator has no caches, so that probe may rightly have nothing to report.
  for (const char* figure : {"dhrystone dmips",
                             "coremark iterations_per_s",
                             "stream triad",
                             "whetstone mwips",
                             "linpack kflops",
                             "linpack kflops_200",
                             "nbench memory_index",
                             "nbench integer_index",
                             "nbench float_index",
                             "primes events_per_s",
                             "threads events_per_s",
                             "mutex events_per_s",
                             "mutex fairness",
                             "memory mib_per_s",
                             "fileio seq_read_mib_per_s",
                             "fileio seq_write_mib_per_s",
                             "network to_host_mbit_per_s",
                             "network from_host_mbit_per_s",
                             "network loopback_mbit_per_s",
                             "network rtt_p50_ms"}) {
    EXPECT_TRUE(measured.contains(figure)) << "no " << figure << " in\n" << result.err;
  }
}

TEST_F(Bench, OnTheBoardAloneTheIntegerAndMemoryProbesValidate) {
  if (board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  const RunResult result =
      board().run("flameagent bench --quick --probes dhrystone,coremark,stream,cache -o /dev/null");
  std::puts(result.out.c_str());
  EXPECT_EQ(result.status, 0) << result;
  for (const char* text : {"dmips", "iterations_per_s", "triad", "/MHz", "MHz before"}) {
    EXPECT_NE(result.out.find(text), std::string::npos) << "no " << text;
  }
}

TEST_F(Bench, RunsTheUsersOwnBuildAndLeavesNothing) {
  if (!board().emulated()) GTEST_SKIP() << "the end-to-end tests run it on this machine";
  const std::string program = stripped_workloads(board().model().arch) + "/own-benchmark";
  const RunResult result = flamehost(
      {"bench", board().address(), "--quick", "--json", "--run", program, "--", "3514000"});
  ASSERT_EQ(result.status, 0) << result;
  const auto score = nlohmann::json::parse(result.out).at("boards").at(0).at("results").at(0);
  EXPECT_EQ(score.at("value"), 2000);
  EXPECT_GT(score.at("per_mhz"), 0);
  EXPECT_EQ(
      board().run("grep -s untidy-daemon /proc/[0-9]*/comm; find / -xdev -name results.txt").out,
      "");
}

}  // namespace
}  // namespace flame::test
