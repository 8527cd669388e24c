// What peers can cost the agent, with the token and without, and where the token can be seen.

#include <gmock/gmock.h>
#include <poll.h>

#include <algorithm>
#include <deque>
#include <list>

#include "common/arch/arch.h"
#include "host/link/agent_link.h"
#include "host/link/child_process.h"
#include "tests/agent/support/fake_host.h"
#include "tests/faults/served_board.h"
#include "tests/support/errors.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kGarbage = "GET / HTTP/1.1\r\n\r\n";
constexpr std::string_view kStartOfHello = "\x16\x03\x03";

std::string packet_of(const wire::Request& request) {
  return wire::control_packet(request.SerializeAsString());
}

std::string newer_preamble() {
  std::string bytes = wire::preamble();
  bytes[wire::kMagic.size()] = 99;
  return bytes;
}

std::string refusal_of(Caller& caller) {
  caller.read_until([&] { return !caller.heard.failure.empty(); });
  return caller.heard.failure;
}

void expect_served(const ServedBoard& board) {
  const RunResult result = board.flamehost({"stat", board.address(), "--", "true"});
  EXPECT_EQ(result.status, 0) << result;
}

TEST(Strangers, WhoAreIdleTrickleOrSendGarbageDoNotDisplaceAnOwnerInMidHandshake) {
  ServedBoard board;
  Caller owner(board.port);
  owner.say_hello();
  owner.await_answer();
  std::list<Caller> strangers;
  for (int i = 0; i < 600; ++i) {
    strangers.emplace_back(board.port)
        .write_raw(std::array{std::string_view(), kStartOfHello, kGarbage}[i % 3]);
  }
  strangers.back().await_answer();
  EXPECT_LT(board.count_entries("fd"), 100U);
  owner.finish_handshake();
  EXPECT_TRUE(owner.heard.replies.at(0).has_hello());
  EXPECT_LT(std::ranges::count(board.agent.err(), '\n'), 30) << board.agent.err();
}

TEST(Strangers, WhoFloodItWithHandshakesGetLittleOfItsTimeAndDoNotKeepTheOwnerOut) {
  const ServedBoard board;
  const auto start = std::chrono::steady_clock::now();
  const uint64_t idle_kb = board.anonymous_kb();
  std::atomic<int> calls = 0;
  std::jthread flood([&](const std::stop_token& stop) {
    for (std::deque<Caller> open; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
      open.emplace_back(board.port, "127.0.0.2").say_hello("a-wrong-token-456789");
      if (++calls > 200) open.pop_front();
    }
  });
  ASSERT_TRUE(eventually([&] { return calls > 3000; }));
  EXPECT_LT(board.anonymous_kb(), idle_kb + 4096);
  // The first second is free. Beside the tenth for handshakes, accepting costs something.
  const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start;
  EXPECT_LT(board.cpu_seconds(), 1 + 0.35 * passed.count());
  expect_served(board);
}

TEST(Strangers, CannotUseUpTheDescriptorsThatTheOwnerNeeds) {
  const ServedBoard board("", "ulimit -n 96");
  std::list<Caller> strangers;
  for (int i = 0; i < 200; ++i) strangers.emplace_back(board.port);
  expect_served(board);
}

TEST(Strangers, MakeWayWhenTheDescriptorsHaveRunOutAllTheSame) {
  const ServedBoard board;
  std::list<Caller> strangers;
  const size_t idle = board.count_entries("fd");
  for (int i = 0; i < 20; ++i) strangers.emplace_back(board.port);
  ASSERT_TRUE(eventually([&] { return board.count_entries("fd") == idle + 20; }));
  output_of({"prlimit", "--pid", std::to_string(board.agent.pid()),
             "--nofile=" + std::to_string(idle + 20)});
  Caller owner(board.port);
  owner.log_in();
  EXPECT_TRUE(owner.heard.replies.at(0).has_hello());
}

// Cut off in a recording, with a wrong token, cut off in the handshake, welcome, or with no
// handshake.
void visit(uint16_t port, int number) {
  Caller caller(port);
  if (number % 100 == 0) {
    caller.log_in();
    wire::Request request;
    request.mutable_start_recording()->add_events("cpu-clock:u");
    for (const char* word : {"sleep", "600"}) request.mutable_start_recording()->add_command(word);
    caller.write(packet_of(request));
    return caller.read_until([&] { return !caller.heard.records.empty(); });
  }
  if (number % 50 == 1) {
    caller.say_hello("a-wrong-token-456789");
    EXPECT_THROW(caller.finish_handshake(), net::ChannelError);
  } else if (number % 50 == 2) {
    caller.say_hello();
    caller.await_answer();
  } else if (number % 5 == 3) {
    caller.log_in();
  } else {
    caller.write_raw(std::array{std::string_view(), kStartOfHello, kGarbage}[number % 3]);
  }
}

TEST(AThousandConnections, LeaveTheAgentAsItWas) {
  const ServedBoard board;
  const size_t descriptors = board.count_entries("fd");
  const auto visit_all = [&](int count) {
    for (int number = 0; number < count; ++number) visit(board.port, number);
    Caller(board.port).log_in();  // By now it has accepted them all.
    ASSERT_TRUE(eventually([&] {
      return board.count_entries("fd") == descriptors && board.count_entries("task") == 1;
    }));
  };
  visit_all(10);  // The first recording's thread leaves its stack and heap for the next.
  const uint64_t before_kb = board.anonymous_kb();
  visit_all(1000);
  std::printf("  %lu kB before, %lu kB after\n", before_kb, board.anonymous_kb());
  EXPECT_TRUE(eventually([&] { return board.anonymous_kb() <= before_kb + 192; }));
}

TEST(ASecondHost, IsToldWhoHasTheBoardAndSinceWhenEvenByAnotherAgent) {
  const ServedBoard board("", ServedBoard::kFromOwnFile);
  Caller first(board.port, "127.0.0.3");
  first.log_in();
  wire::Request request;
  request.mutable_start_bench()->add_probes("primes");
  for (const char* each : {"threads=1", "time=1h"})
    request.mutable_start_bench()->add_settings(each);
  first.write(packet_of(request));
  first.read_until([&] { return first.heard.replies.size() > 1; });

  for (const RunResult& second :
       {board.flamehost({"stress", board.address()}),
        run({board.user.home() / "agent", "bench", "-o", "/dev/null"}, board.options())}) {
    EXPECT_EQ(second.status, 1) << second;
    EXPECT_THAT(second.err, ContainsRegex("is busy with a benchmark for 127.0.0.3:[0-9]+, which "
                                          "began [0-9]+ s ago"));
  }
}

TEST(ASecondHost, IsServedButAThirtyThirdIsToldWhoIsThere) {
  const ServedBoard board;
  std::list<Caller> hosts;
  for (int i = 0; i < 32; ++i) hosts.emplace_back(board.port, "127.0.0.3").log_in();
  const RunResult refused = board.flamehost({"info", board.address()});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("is busy with 127.0.0.3:"));
  hosts.clear();
  EXPECT_TRUE(eventually([&] { return board.count_entries("fd") < 32; }));
  expect_served(board);
}

TEST(AHost, CannotHaveTheAgentHoardARequestOrAnswers) {
  ServedBoard board;
  wire::Request request;
  request.mutable_list_events()->set_pattern(std::string(2 << 20, 'x'));
  Caller verbose(board.port);
  verbose.log_in();
  verbose.write(packet_of(request).substr(0, (1 << 20) + 1 - wire::kPreambleBytes));
  EXPECT_THAT(refusal_of(verbose), HasSubstr("over 1 MiB"));

  request.mutable_describe();
  std::string questions;
  for (int i = 0; i < 20; ++i) questions += packet_of(request);
  Caller curious(board.port);
  curious.log_in();
  curious.write(questions);
  EXPECT_THAT(refusal_of(curious), HasSubstr("too many requests"));

  std::string unknown;
  for (int i = 0; i < 200'000; ++i) unknown += wire::control_packet("");
  Caller deaf(board.port);
  deaf.log_in();
  deaf.write(unknown);
  board.agent.wait_for_line("it stopped reading");
}

TEST(ANewerHost, IsToldBothVersionsAndSoIsTheAgentsLog) {
  constexpr const char* kWords = "the host uses format version 99, and this release knows";
  ServedBoard board;
  Caller host(board.port);
  host.say_hello();
  host.finish_handshake();
  host.write(newer_preamble());
  EXPECT_THAT(refusal_of(host), HasSubstr(kWords));
  board.agent.wait_for_line(kWords);

  const RunResult stdio = run({"sh", "-c", R"(cat | "$0" --stdio | cat)", flameagent_path()},
                              {.input = newer_preamble()});
  EXPECT_THAT(Transcript(stdio.out).failure, HasSubstr(kWords));
  EXPECT_THAT(stdio.err, HasSubstr(kWords));
}

TEST(AHostOfAnotherVersion, IsToldHowToGetItsOwnAgentAndIsNotServed) {
  const ServedBoard board;
  wire::Request request;
  request.mutable_describe();
  // Release 06299a3 asks with no hello.
  for (const std::string& greeting : {host_greeting(base::kVersion), wire::preamble()}) {
    Caller host(board.port);
    host.say_hello();
    host.finish_handshake();
    host.write(greeting + packet_of(request));
    EXPECT_THAT(refusal_of(host), HasSubstr("flamehost agent-path " +
                                            std::string(arch::arch_name(arch::kNativeArch))));
    EXPECT_THROW(host.read_until([&] { return host.heard.replies.back().has_description(); }),
                 base::Error);
  }
}

TEST(ANewerAgent, IsNamedByTheHostWhichStillTellsItItsOwnVersion) {
  constexpr const char* kWords = "uses format version 99, and this release knows";
  const base::UniqueFd listener = net::SocketAddress::loopback().listen();
  const Workstation user;
  Process host({flamehost_path(), "info",
                net::SocketAddress::own(listener.get()).value_or(net::SocketAddress()).text()},
               user.options({.environment = {{"FLAME_TOKEN", kAgentToken}}}));
  pollfd arrival{listener.get(), POLLIN};
  ASSERT_EQ(poll(&arrival, 1, 60'000), 1);
  net::PlainSocket socket(base::UniqueFd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)),
                          [] {});
  net::SecureChannel channel(net::SecureChannel::Role::kAgent, kAgentToken);
  std::string heard;
  for (std::array<char, 4096> buffer; heard.size() < wire::kPreambleBytes;) {
    heard += channel.receive({buffer.data(), socket.read_some(buffer.data(), buffer.size())});
    if (channel.established() && heard.empty()) channel.send(newer_preamble());
    const std::string answer = channel.take_outgoing();
    socket.write(answer.data(), answer.size());
  }
  EXPECT_EQ(heard, wire::preamble());
  EXPECT_THAT(host.wait().err, HasSubstr(kWords));

  write_file(user.home() / "greeting", newer_preamble());
  const Arguments agent = {"/bin/sh", "-c", R"(cat "$0"; cat >/dev/null)",
                           user.home() / "greeting"};
  auto child =
      std::make_unique<host::link::ChildProcess>(agent, host::link::ChildProcess::Kind::kDetached);
  EXPECT_THAT(error_of([&] {
                host::link::AgentLink(host::link::Transport::to_child(std::move(child)), "board",
                                      {});
              }),
              HasSubstr(kWords));
}

TEST(NoCommands, RefusesEveryRequestWithOneAndStillProfilesWhatRuns) {
  const ServedBoard board("--no-commands");
  for (Arguments words : std::vector<Arguments>{
           {"connect"}, {"connect", "-a"}, {"connect", "--alloc"}, {"top"}, {"stat"}}) {
    words.insert(words.end(), {board.address(), "--", "touch", board.user.home() / "ran"});
    const RunResult result = board.flamehost(words);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, ContainsRegex("--no-commands.*-p or --name"));
  }
  EXPECT_FALSE(fs::exists(board.user.home() / "ran"));
  const Process sleeper({"sleep", "600"});
  const RunResult result = board.flamehost(
      {"stat", board.address(), "-p", std::to_string(sleeper.pid()), "-d", "100ms"});
  EXPECT_EQ(result.status, 0) << result;
}

TEST(TheToken, IsInNoListingOfTheProgramsOrOfWhatTheyStart) {
  const ServedBoard board;
  // Of itself, and of the programs above it as far as this test.
  write_file(board.user.home() / "list", "pid=$$; while [ $pid != " + std::to_string(getpid()) +
                                             R"sh( ]; do
      cat /proc/$pid/cmdline /proc/$pid/environ >>"$HOME/listing"
      pid=$(sed -n 's/^PPid:\s*//p' /proc/$pid/status)
    done)sh");
  for (const Arguments& words : std::vector<Arguments>{
           {flamehost_path(), "connect", board.address(), "-o", "run.flame", "--", "sh", "list"},
           {flamehost_path(), "stat", "local", "--", "sh", "list"},
           {flamehost_path(), "info", "ssh://board", "--ssh", "sh list"},
           {flameagent_path(), "record", "-o", "own.flame", "--", "sh", "list"}}) {
    const RunResult result = run(words, board.options());
    const std::string listing = read_file(board.user.home() / "listing");
    EXPECT_THAT(listing, HasSubstr("bin/flame")) << result;
    EXPECT_EQ((listing + result.err + board.agent.err()).find(kAgentToken), std::string::npos)
        << words[1];
    fs::remove(board.user.home() / "listing");
  }
}

TEST(TheToken, ThatTheAgentMadeIsPrintedOnlyWhereOthersCannotRead) {
  const Workstation user;
  const auto log_of = [&](const std::string& script) {
    write_file(user.home() / "log", "");
    fs::permissions(user.home() / "log", fs::perms{0644});
    const Process agent({"sh", "-c", script, flameagent_path()}, user.options());
    std::string log;
    eventually([&] { return (log = read_file(user.home() / "log")).find("kept") != log.npos; });
    return log;
  };
  const std::string start = R"( exec "$0" --listen 127.0.0.1:0 )";
  const std::string own = log_of(start + "2>log");
  const std::string token = read_file(user.home() / "config/flameagent/token").substr(0, 26);
  EXPECT_THAT(own, HasSubstr(token));
  EXPECT_EQ(fs::status(user.home() / "log").permissions(), fs::perms{0600});
  for (const std::string& script :
       {start + "2>>log", "export JOURNAL_STREAM=$(stat -c %d:%i log);" + start + "2>log"}) {
    EXPECT_THAT(log_of(script), AllOf(HasSubstr("not printed into a log"), Not(HasSubstr(token))));
  }
}

TEST(TheToken, InAFileThatOthersCanReadWorksWithAWarningAtBothEnds) {
  ServedBoard board(
      "--token-file token",
      R"(printf '\357\273\277\r\n%s\r\n\r\n' "$FLAME_TOKEN" >token && chmod 644 token)");
  board.agent.wait_for_line("chmod 600");
  const Arguments words = {"stat", board.address(), "--token-file", "token", "--", "true"};
  const RunResult result = board.user.flamehost(words);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, HasSubstr("chmod 600"));
  fs::permissions(board.user.home() / "token", fs::perms{0600});
  EXPECT_THAT(board.user.flamehost(words).err, Not(HasSubstr("chmod")));
}

}  // namespace
}  // namespace flame::test
