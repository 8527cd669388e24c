// An emulated board is behind a forward of the agent's port alone. Its rates are not tested.

#include <nlohmann/json.hpp>
#include <set>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Network = BoardTest;

TEST_F(Network, EachDirectionValidatesWithNoPortButTheAgents) {
  const RunResult result =
      flamehost({"bench", board().address(), "--quick", "--probes", "network", "--json"});
  ASSERT_EQ(result.status, 0) << result;
  const auto report = nlohmann::json::parse(result.out).at("boards").at(0);
  std::set<std::string> metrics;
  for (const auto& score : report.at("results")) {
    EXPECT_EQ(score.at("valid"), true) << score;
    metrics.insert(score.at("metric").get<std::string>());
  }
  for (const char* metric : {"to_host_mbit_per_s", "from_host_mbit_per_s", "loopback_mbit_per_s",
                             "to_host_retransmits", "rtt_p50_ms"}) {
    EXPECT_TRUE(metrics.contains(metric)) << "no " << metric << '\n' << result;
  }
  const char* path = board().emulated() ? "port forward" : "one machine";
  EXPECT_NE(result.out.find(path), std::string::npos) << result;
}

}  // namespace
}  // namespace flame::test
