// The probes' own checks, on each kind of core and kernel. An emulator's scores are not tested.

#include <cstdio>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Bench = EmulatedBoardTest;

TEST_F(Bench, FromTheHostEveryProbeValidatesAndTheEmulatorIsFlagged) {
  if (!board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  const RunResult result = flamehost({"bench", board().address(), "--quick", "--json"});
  ASSERT_EQ(result.status, 0) << result;
  const auto report = nlohmann::json::parse(result.out).at("boards").at(0);
  EXPECT_EQ(report.at("clock").at("source"), "measured");
  EXPECT_NE(result.err.find("this is an emulator"), std::string::npos) << result;

  std::set<std::string> probes;
  for (const auto& score : report.at("results")) {
    EXPECT_EQ(score.at("valid"), true) << score;
    probes.insert(score.at("probe").get<std::string>());
  }
  // An emulator has no caches, so that probe may rightly have nothing to report.
  for (const char* probe : {"dhrystone", "coremark", "stream"}) EXPECT_TRUE(probes.contains(probe));
}

TEST_F(Bench, OnTheBoardAloneEveryProbeValidates) {
  if (board().model().stands_for_arch) GTEST_SKIP() << "runs on another board of this kind";
  const RunResult result = board().run("flameagent bench --quick -o /dev/null");
  std::puts(result.out.c_str());
  EXPECT_EQ(result.status, 0) << result;
  for (const char* text : {"dmips", "iterations_per_s", "triad", "/MHz", "MHz before"}) {
    EXPECT_NE(result.out.find(text), std::string::npos) << "no " << text;
  }
}

}  // namespace
}  // namespace flame::test
