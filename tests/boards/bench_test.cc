// The probes' own checks, on each kind of core and kernel. An emulator's scores are not tested.

#include <cstdio>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using AgentBench = EmulatedBoardTest;

TEST_F(AgentBench, EveryProbeValidatesInAQuickRun) {
  const RunResult result = board().run("flameagent bench --quick -o /dev/null");
  std::puts(result.out.c_str());
  EXPECT_EQ(result.status, 0) << result;
  for (const char* text : {"dmips", "iterations_per_s", "triad", "/MHz", "MHz before"}) {
    EXPECT_NE(result.out.find(text), std::string::npos) << "no " << text;
  }
}

}  // namespace
}  // namespace flame::test
