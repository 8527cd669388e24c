// One end of a connection dies, stops, or is cut off. end_to_end/tcp_test.cc kills the agent, and
// end_to_end/ssh_test.cc has the same faults behind ssh.

#include <gmock/gmock.h>

#include <csignal>
#include <list>

#include "common/base/strings.h"
#include "host/link/agent_link.h"
#include "tests/agent/support/relay.h"
#include "tests/faults/served_board.h"
#include "tests/support/folded.h"

namespace flame::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// It leaves its pid in the file `pid`.
constexpr const char* kBusyCommand = R"(echo $$ >pid; exec "$0" 100)";

class LostLink : public testing::Test {
 protected:
  static Arguments recording(const std::string& address, const std::string& timeout = "3s") {
    return {flamehost_path(),
            "connect",
            address,
            "--link-timeout",
            timeout,
            "-o",
            "run.flame",
            "--",
            "sh",
            "-c",
            kBusyCommand,
            stripped_workloads() + "/gateway"};
  }

  // Progress that counts a sample comes after the packet that holds it.
  static void await_samples(Process& host) {
    ASSERT_TRUE(eventually([&] {
      return testing::Value(host.err(), testing::ContainsRegex("s: [1-9][0-9]* samples"));
    })) << host.err();
  }

  void expect_drawn_and_failed(const RunResult& result, const std::string& cause) const {
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, testing::ContainsRegex(cause));
    EXPECT_THAT(result.err, HasSubstr("breaks off after"));
    EXPECT_TRUE(std::filesystem::exists(board.user.home() / "run.html"));
    EXPECT_GT(FoldedStacks(board.flamehost({"export", "run.flame"}).out).total(), 0);
  }

  void expect_board_left_alone() const {
    const std::string pid(base::trimmed(read_file(board.user.home() / "pid")));
    EXPECT_TRUE(eventually([&] { return !is_running(pid); }));
    EXPECT_TRUE(eventually([&] { return board.count_entries("fd") == idle_descriptors; }));
    EXPECT_TRUE(eventually([&] { return board.count_entries("task") == 1; }));
  }

  ServedBoard board;
  size_t idle_descriptors = board.count_entries("fd");
};

TEST_F(LostLink, AKilledHostLeavesNothing) {
  Process host(recording(board.address(), "1h"), board.options());
  await_samples(host);
  host.signal(SIGKILL);
  expect_board_left_alone();
}

TEST_F(LostLink, AStoppedHostLosesItsWorkAndIsToldWhy) {
  Process host(recording(board.address()), board.options());
  await_samples(host);
  host.signal(SIGSTOP);
  expect_board_left_alone();
  host.signal(SIGCONT);
  const RunResult result = host.wait();
  expect_drawn_and_failed(result, "the host sent nothing for 3 s");
}

TEST_F(LostLink, AStoppedHostKeepsItsWorkOnItsOwnMachine) {
  Process host(recording("local"), board.options());
  await_samples(host);
  host.signal(SIGSTOP);
  std::this_thread::sleep_for(5s);
  host.signal(SIGCONT);
  EXPECT_TRUE(is_running(std::string(base::trimmed(read_file(board.user.home() / "pid")))));
  host.signal(SIGINT);
  EXPECT_EQ(host.wait().status, 0);
}

TEST_F(LostLink, AStoppedAgentIsGivenUp) {
  Process host(recording(board.address()), board.options());
  await_samples(host);
  board.agent.signal(SIGSTOP);
  expect_drawn_and_failed(host.wait(), "sent nothing for 3 s");
  board.agent.signal(SIGCONT);
  expect_board_left_alone();
}

TEST_F(LostLink, BothEndsNoticeARelayThatFallsSilent) {
  Relay relay(board.port);
  Process host(recording(relay.address()), board.options());
  await_samples(host);
  relay.fall_silent();
  expect_drawn_and_failed(host.wait(), "sent nothing for 3 s");
  board.agent.wait_for_line("the host sent nothing for 3 s");
  expect_board_left_alone();
}

TEST_F(LostLink, EveryOtherLongCommandNoticesItToo) {
  const ServedBoard other("", ServedBoard::kFromOwnFile);
  const ServedBoard third("", ServedBoard::kFromOwnFile);
  struct Case {
    const ServedBoard& board;
    Arguments words;
    std::string started;
  };
  std::list<Relay> relays;
  std::list<Process> hosts;
  for (Case each : std::vector<Case>{
           {board, {"stat", "--", "sh", "-c", "echo begun; exec sleep 600"}, "begun"},
           {board, {"top", "--", "sh", "-c", "echo begun; exec sleep 600"}, "begun"},
           {other, {"bench", "--probes", "primes", "--threads", "1", "--time", "1h"}, "Running"},
           {third, {"stress", "--loads", "cpu", "-d", "1h"}, "Ctrl-C"}}) {
    Relay& relay = relays.emplace_back(each.board.port);
    each.words.insert(each.words.begin() + 1, {relay.address(), "--link-timeout", "3s"});
    each.words.insert(each.words.begin(), flamehost_path());
    hosts.emplace_back(each.words, board.options()).wait_for_line(each.started);
    relay.fall_silent();
  }
  for (Process& host : hosts) {
    const RunResult result = host.wait();
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, testing::ContainsRegex("sent nothing for [36] s"));
  }
  for (const ServedBoard* each : std::vector<const ServedBoard*>{&board, &other, &third}) {
    EXPECT_TRUE(eventually([&] { return each->count_entries("task") == 1; }));
  }
}

// With the default timeout.
TEST_F(LostLink, BothEndsNoticeThatEveryPacketIsLost) {
  const auto in_own_network = [&](const std::string& script) {
    const std::string prepare = R"(PATH=$PATH:/usr/sbin; ip link set lo up || exit
      lose_all() { tc qdisc add dev lo root pfifo limit 0; }; )";
    return run(
        {"unshare", "--map-root-user", "--net", "sh", "-c", prepare + script, flameagent_path(),
         flamehost_path(), kBusyCommand, stripped_workloads() + "/gateway"},
        board.options());
  };
  if (const RunResult trial = in_own_network("lose_all"); trial.status != 0) {
    GTEST_SKIP() << trial.err;
  }
  const RunResult result = in_own_network(R"sh(
    "$0" --listen 127.0.0.1:7000 2>agent.log & agent=$!
    until grep -qs listening agent.log; do sleep 0.05; done
    "$1" connect 127.0.0.1 --reconnect-for 8s -o run.flame -- sh -c "$2" "$3" 2>host.log & host=$!
    until grep -qs 's: [1-9][0-9]* samples' host.log; do sleep 0.05; done
    lose_all
    wait $host; status=$?
    while [ -e "/proc/$(cat pid)" ]; do sleep 0.05; done
    kill $agent; cat host.log agent.log >&2; exit $status)sh");
  expect_drawn_and_failed(result, ":7000 sent nothing for 8 s");
  EXPECT_THAT(result.err, HasSubstr("the host sent nothing for 8 s"));
}

TEST_F(LostLink, AHostThatIsBusyForLongerThanTheTimeoutIsNotTakenForDead) {
  host::link::AgentLink link(
      host::link::Transport::dial(host::link::parse_board_address(board.address())), "board",
      kAgentToken, 3s);
  wire::Request request;
  for (const char* word : {"sleep", "600"}) {
    request.mutable_start_counting()->mutable_target()->add_command(word);
  }
  link.send(request);
  std::this_thread::sleep_for(5s);
  request.mutable_stop();
  link.send(request);
  wire::Reply reply;
  while (!reply.counts().has_end() && !reply.has_failure()) {
    reply = std::get<wire::Reply>(link.receive(60s));
  }
  EXPECT_EQ(reply.failure().text(), "");
  EXPECT_EQ(reply.counts().end().reason(), wire::End::REASON_STOPPED);
}

}  // namespace
}  // namespace flame::test
