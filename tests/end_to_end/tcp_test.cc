// The host against an agent that listens on loopback.
#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;

constexpr const char* kRightToken = "the-right-token-0123";

RunOptions with_token(const std::string& token) {
  return {.environment = {{"FLAME_TOKEN", token}}};
}

class Tcp : public testing::Test {
 protected:
  void SetUp() override {
    const std::string line = agent.wait_for_line("listening on ");
    board = line.substr(line.find("127.0.0.1:"));
  }

  RunResult connect(const RunOptions& options = {}) const {
    return user.flamehost({"connect", board, "-o", "run.flame", "--", "true"}, options);
  }

  // script(1) gives the host a terminal, and types `keys` into it once it asks.
  RunResult connect_on_terminal(const std::string& keys) const {
    const std::string type_when_asked =
        R"(until grep -qs Token log; do sleep 0.05; done; echo "$KEYS")";
    return run(
        {"sh", "-c",
         "(" + type_when_asked + R"() | script -qefc '"$HOST" connect "$BOARD" -- true' log)"},
        user.options(
            {.environment = {{"KEYS", keys}, {"HOST", flamehost_path()}, {"BOARD", board}}}));
  }

  Workstation user;
  Process agent{{flameagent_path(), "--listen", "127.0.0.1:0"},
                user.options(with_token(kRightToken))};
  std::string board;
};

TEST_F(Tcp, AWrongTokenGetsNothingAndTheRightOneStillWorks) {
  const RunResult refused = connect(with_token("a-wrong-token-456789"));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("wrong token"));
  EXPECT_FALSE(std::filesystem::exists(user.home() / "run.flame"));

  const RunResult accepted = connect(with_token(kRightToken));
  EXPECT_EQ(accepted.status, 0) << accepted;
}

TEST_F(Tcp, WithNoTokenAndNoTerminalItSaysHowToGiveOne) {
  const RunResult result = connect();
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("FLAME_TOKEN or --token-file"));
}

TEST_F(Tcp, ATypedTokenIsAskedForOnce) {
  const RunResult first = connect_on_terminal(kRightToken);
  ASSERT_EQ(first.status, 0) << first;
  EXPECT_THAT(first.out, testing::Not(HasSubstr(kRightToken)));
  EXPECT_EQ(
      std::filesystem::status(user.home() / ("config/flamehost/tokens/" + board)).permissions(),
      std::filesystem::perms{0600});
  const RunResult second = connect();
  EXPECT_EQ(second.status, 0) << second;
}

TEST_F(Tcp, WhenTheAgentDiesWhatArrivedIsDrawnAndTheStatusSaysSo) {
  const Process gateway({stripped_workloads() + "/gateway"});
  Process host(
      {flamehost_path(), "connect", board, "-p", std::to_string(gateway.pid()), "-o", "run.flame"},
      user.options(with_token(kRightToken)));
  host.wait_for_line("samples, ");
  agent.signal(SIGKILL);

  const RunResult result = host.wait();
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("breaks off"));
  EXPECT_TRUE(std::filesystem::exists(user.home() / "run.html"));
  EXPECT_GT(FoldedStacks(user.flamehost({"export", "run.flame"}).out).total(), 0);

  EXPECT_THAT(connect(with_token(kRightToken)).err, HasSubstr("start flameagent on the board"));
}

}  // namespace
}  // namespace flame::test
