// The real agent on loopback TCP, and its command line.

#include <gmock/gmock.h>

#include <csignal>

#include "tests/agent/support/fake_host.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kServedToken = "0123456789abcdef-test";

class Serving : public testing::Test {
 protected:
  static uint16_t port_of(Process& process) {
    const std::string line = process.wait_for_line("listening on 127.0.0.1:");
    return std::stoi(line.substr(line.rfind(':') + 1));
  }

  // Of all the agent's threads but those that read this machine's sensors, as their drivers decide.
  uint64_t sleeps() const {
    constexpr std::string_view kKey = "\nvoluntary_ctxt_switches:";
    uint64_t total = 0;
    for (const auto& task :
         std::filesystem::directory_iterator("/proc/" + std::to_string(agent.pid()) + "/task")) {
      const std::string status = read_file(task.path() / "status");
      if (status.starts_with("Name:\tflame-sensors\n")) continue;
      total += std::stoull(status.substr(status.find(kKey) + kKey.size()));
    }
    return total;
  }

  // The agent may still be busy with what came before, so this looks a few times.
  bool stays_asleep() const {
    for (int tries = 0; tries < 10; ++tries) {
      ::usleep(100'000);
      const uint64_t before = sleeps();
      ::usleep(1'200'000);
      if (sleeps() == before) return true;
    }
    return false;
  }

  Workstation user;
  Arguments listen = {flameagent_path(), "--listen", "127.0.0.1:0"};
  Process agent{listen, user.options({.environment = {{"FLAME_TOKEN", kServedToken}}})};
  uint16_t port = port_of(agent);
};

TEST_F(Serving, AWrongTokenIsToldSoAndTheOwnerIsStillServed) {
  try {
    const FakeHost stranger(port, "fedcba9876543210-wrong");
    ADD_FAILURE() << "the wrong token was accepted";
  } catch (const net::ChannelError& error) {
    EXPECT_EQ(error.cause(), net::ChannelError::Cause::kWrongToken);
  }
  agent.wait_for_line("the token is wrong");
  FakeHost owner(port, kServedToken);
  EXPECT_GT(owner.heard.replies.at(0).hello().board().online_cpus(), 0U);
  EXPECT_THAT(agent.err(), Not(HasSubstr(kServedToken)));
}

TEST_F(Serving, NeverWakesWhileItListensOrItsHostAsksNothing) {
  EXPECT_TRUE(stays_asleep());
  const FakeHost host(port, kServedToken);
  EXPECT_TRUE(stays_asleep());
}

// With an event of its threads, since each CPU's clock would sample whatever else runs here.
TEST_F(Serving, WakesOnlyToReportWhileItsTargetSleeps) {
  FakeHost host(port, kServedToken);
  host.start({.command = {"sleep", "600"}, .events = {"page-faults"}});
  const auto await_replies = [&](size_t more) {
    const size_t wanted = host.heard.replies.size() + more;
    host.read_until([&] { return host.heard.replies.size() >= wanted; });
  };
  await_replies(2);
  const uint64_t before = sleeps();
  await_replies(3);
  // One for the recorder and one for the server, each time, and room at the edges.
  EXPECT_LE(sleeps() - before, 3 * 2 + 4U);
}

TEST_F(Serving, IdleConnectionsDoNotLockTheOwnerOut) {
  std::vector<base::UniqueFd> idle(40);
  for (base::UniqueFd& socket : idle) socket = connect_to_loopback(port);
  FakeHost owner(port, kServedToken);
  EXPECT_EQ(owner.record({.command = {"echo", "hi"}}).command_output, "hi\n");
  char byte = 0;
  EXPECT_EQ(::read(idle.front().get(), &byte, 1), 0);
}

TEST_F(Serving, TwoHostsRecordAtOnceAndFetchOnlyTheirOwnBinaries) {
  FakeHost first(port, kServedToken);
  FakeHost second(port, kServedToken);
  first.start({.command = {stripped_workloads() + "/threads"}});
  first.read_until([&] { return first.heard.samples_in["threads"] > 0; });
  const wire::Binary libc = first.heard.binary("libc.so.6");
  EXPECT_TRUE(first.fetch(libc.id()).data() == read_file(libc.path()));
  EXPECT_THAT(second.fetch(libc.id()).error(), HasSubstr("not announced"));
  EXPECT_TRUE(second.record({.command = {"true"}}).ended());
}

TEST_F(Serving, AStopReachesARecordingThatWaitsForTheLastToClose) {
  FakeHost host(port, kServedToken);
  // A tracepoint, where there is one, takes long enough to close.
  if (!host.record({.command = {"true"}, .events = {"sched:sched_switch"}}).ended()) {
    GTEST_SKIP() << host.heard.failure;
  }
  host.start({.command = {"sleep", "600"}});
  host.stop();
  EXPECT_EQ(host.finish().end().reason(), wire::End::REASON_STOPPED);
}

TEST_F(Serving, SigtermEndsARecordingInGoodOrder) {
  FakeHost host(port, kServedToken);
  host.start({.command = {"sleep", "600"}});
  host.read_until([&] { return !host.heard.records.empty(); });
  agent.signal(SIGTERM);
  EXPECT_TRUE(host.finish().ended());
  EXPECT_EQ(agent.wait().status, 0);
}

TEST_F(Serving, MakesATokenOnceAndKeepsItPrivate) {
  const TempDir config;
  const RunOptions options = user.options({.environment = {{"XDG_CONFIG_HOME", config.path()}}});
  Process first(listen, options);
  first.wait_for_line("The token is kept in");
  const std::string line = read_file(config / "flameagent/token");
  EXPECT_EQ(std::filesystem::status(config / "flameagent/token").permissions(),
            std::filesystem::perms{0600});
  Process second(listen, options);
  const std::string token = line.substr(0, line.find('\n'));
  EXPECT_THAT(second.wait_for_line("flamehost connect 127.0.0.1:"), HasSubstr(token));
  EXPECT_NO_THROW(FakeHost(port_of(second), token));
}

TEST_F(Serving, SaysWhenThePortIsTaken) {
  const RunResult result =
      run({flameagent_path(), "--listen", "127.0.0.1:" + std::to_string(port)}, user.options());
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("--listen"));
}

TEST(AgentCommandLine, WrongUsageIsStatus2AndQuotesTheMistake) {
  const Workstation user;
  for (Arguments words : std::vector<Arguments>{{"--bogus"},
                                                {"recrod"},
                                                {"--listen", "127.0.0.1:99999"},
                                                {"record", "-F"},
                                                {"record", "-d", "soon"}}) {
    words.insert(words.begin(), flameagent_path());
    const RunResult result = run(words, user.options());
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(words.back()));
  }
  EXPECT_THAT(output_of({flameagent_path(), "record", "--help"}), HasSubstr("Examples:"));
}

TEST(AgentCommandLine, StdioRefusesAnotherProtocol) {
  const RunResult result = run({flameagent_path(), "--stdio"}, {.input = "GET / HTTP/1.1\r\n\r\n"});
  EXPECT_EQ(result.status, 1) << result;
}

}  // namespace
}  // namespace flame::test
