// `flamehost latency` on a loop that is late for known reasons. The boards' tests check the times.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;

TEST(Latency, ListsALockWaitAlikeFromTheRecordingAndFromItsPackedCopy) {
  const Workstation user;
  const RunResult recorded = user.flamehost({"connect", "local", "--off-cpu", "--all-warnings",
                                             "-s", unstripped_workloads(), "-o", "run.flame", "--",
                                             stripped_workloads() + "/control-loop", "3", "lock"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(recorded.out, HasSubstr("unusual waits"));
  EXPECT_THAT(recorded.err, HasSubstr("`flamehost latency run.flame`"));

  const RunResult result =
      user.flamehost({"latency", "run.flame", "--thread", "control", "--json"});
  ASSERT_EQ(result.status, 0) << result;
  const auto report = nlohmann::json::parse(result.out);
  EXPECT_THAT(report["waits"][0]["stack"], testing::Contains("wait_for_tick"));
  // A user who may not take stacks at a switch sees only that the loop slept for too long.
  const bool has_stacks = recorded.err.find("stacks at a switch") == std::string::npos;
  const char* cause = !has_stacks             ? "control "
                      : report["has_wakeups"] ? " for a lock in publish_state, until logger "
                                                "released it in flush_log; meanwhile logger slept "
                                              : " for a lock in publish_state";
  std::string unusual;
  for (const nlohmann::json& wait : report["longest"]) {
    EXPECT_EQ(wait["thread"], "control");
    if (wait["is_unusual"]) unusual += wait["cause"].get<std::string>() + '\n';
  }
  EXPECT_THAT(unusual, HasSubstr(cause));

  ASSERT_EQ(user.flamehost({"pack", "run.flame", "-o", "packed.flame"}).status, 0);
  EXPECT_EQ(user.flamehost({"latency", "packed.flame"}).out,
            user.flamehost({"latency", "run.flame"}).out);
}

TEST(Latency, SaysHowToRecordWhatAnInputLacks) {
  const Workstation user;
  ASSERT_EQ(user.flamehost({"connect", "local", "-o", "run.flame", "--", "true"}).status, 0);
  for (const RunResult& result :
       {user.flamehost({"latency", "run.flame"}),
        user.flamehost({"latency", "-"}, {.input = "app;main;[sleeping] 5\n"})}) {
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr("record with `flamehost connect BOARD --off-cpu`"));
    EXPECT_EQ(result.out, "");
  }
}

}  // namespace
}  // namespace flame::test
