// A link that breaks and comes back. end_to_end/ssh_test.cc has the same behind ssh.

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <regex>

#include "common/base/strings.h"
#include "common/base/version.h"
#include "host/link/agent_link.h"
#include "tests/agent/support/relay.h"
#include "tests/faults/served_board.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

// It runs until there is a file `stop`, and gives a few samples a second.
constexpr const char* kLightService = R"(until [ -e stop ]; do
  i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done; sleep 0.2; done)";

class Outage : public testing::Test {
 protected:
  // The command leaves the files `pid` and, if it is not killed, `done`.
  void start(const std::string& script, Arguments flags = {}, const std::string& address = "") {
    flags.insert(flags.begin(), {flamehost_path(), "connect",
                                 address.empty() ? relay.address() : address, "-o", "run.flame"});
    flags.insert(flags.end(),
                 {"--", "sh", "-c", "echo $$ >pid; echo begun; " + script + "; >done"});
    host_.emplace(flags, board.options());
    host().wait_for_line("samples, ");
    ASSERT_TRUE(eventually([&] { return host().err().find("\nbegun\n") != std::string::npos; }));
  }

  Process& host() { return host_.value(); }  // NOLINT(bugprone-unchecked-optional-access)
  std::string path(const std::string& name) const { return board.user.home() / name; }
  bool command_runs() const {
    return is_running(std::string(base::trimmed(read_file(path("pid")))));
  }

  RunResult finish() {
    write_file(path("stop"), "");
    RunResult result = host().wait();
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_TRUE(fs::exists(path("done")));
    EXPECT_THAT(result.err, Not(HasSubstr("breaks off")));
    expect_board_left_alone();
    return result;
  }

  nlohmann::json report() const {
    return nlohmann::json::parse(board.flamehost({"report", "run.flame", "--json"}).out);
  }

  void expect_no_sample_lost(std::chrono::seconds outage) const {
    EXPECT_EQ(report()["lost"], 0);
    const std::string script = board.flamehost({"export", "run.flame", "-f", "perf-script"}).out;
    const std::regex time(R"( (\d+\.\d+): )");
    std::vector<double> times;
    for (std::sregex_iterator at(script.begin(), script.end(), time), end; at != end; ++at) {
      times.push_back(std::stod((*at)[1]));
    }
    ASSERT_FALSE(times.empty());
    EXPECT_GT(times.back() - times.front(), 0.6 * outage.count());
    for (size_t i = 1; i < times.size(); ++i) EXPECT_LT(times[i] - times[i - 1], 7);
  }

  void expect_board_left_alone() const {
    EXPECT_TRUE(eventually([&] { return !command_runs(); }));
    EXPECT_TRUE(eventually([&] { return board.count_entries("fd") == idle_descriptors; }));
    EXPECT_TRUE(eventually([&] { return board.count_entries("task") == 1; }));
  }

  void ride_out(std::chrono::seconds time, void (Relay::*fail)(), void (Relay::*mend)()) {
    start(kLightService);
    (relay.*fail)();
    std::this_thread::sleep_for(time);
    host().wait_for_line("is down");
    (relay.*mend)();
    host().wait_for_line("is back after");
    finish();
    expect_no_sample_lost(time);
  }

  // The program `latecomer` runs only after the flood of samples.
  void flood_during_outage(const std::string& memory) {
    fs::copy(stripped_workloads() + "/gateway", path("latecomer"));
    fs::copy(stripped_workloads() + "/wander", path("wander"));
    start(
        R"(until [ -e go ]; do sleep 0.1; done; ./wander 3
             ./latecomer 0.1; >flooded; until [ -e stop ]; do sleep 0.1; done)",
        {"-F", "9999", "--call-graph", "dwarf,4096", "--reconnect-memory", memory});
    relay.hang_up();
    host().wait_for_line("is down");
    write_file(path("go"), "");
    ASSERT_TRUE(eventually([&] { return fs::exists(path("flooded")); }));
    relay.recover();
    host().wait_for_line("is back after");
  }

  ServedBoard board;
  size_t idle_descriptors = board.count_entries("fd");
  Relay relay{board.port};

 private:
  std::optional<Process> host_;
};

TEST_F(Outage, TenSecondsOfSilenceLoseNoSample) {
  ride_out(10s, &Relay::fall_silent, &Relay::recover);
}

TEST_F(Outage, TenSecondsOfARelayThatHangsUpLoseNoSample) {
  ride_out(10s, &Relay::hang_up, &Relay::recover);
}

TEST_F(Outage, NinetySecondsThatLeaveAHalfOpenConnectionLoseNoSample) {
  ride_out(90s, &Relay::fall_silent, &Relay::recover_half_open);
  EXPECT_THAT(board.agent.err(), HasSubstr("resumed"));
}

TEST_F(Outage, AHostThatIsStoppedForFortySecondsLosesNoSample) {
  start(kLightService, {}, board.address());
  host().signal(SIGSTOP);
  std::this_thread::sleep_for(40s);
  host().signal(SIGCONT);
  finish();
  expect_no_sample_lost(40s);
}

TEST_F(Outage, ARecordingThatEndsMeanwhileArrivesWholeWithItsBinaries) {
  // The host finds no such file, so it has to fetch the board's.
  fs::copy(stripped_workloads() + "/gateway", path("service"));
  start("until [ -e go ]; do sleep 0.1; done; ./service 1");
  relay.hang_up();
  host().wait_for_line("is down");
  write_file(path("go"), "");
  ASSERT_TRUE(eventually([&] { return fs::exists(path("done")); }));
  ASSERT_TRUE(eventually([&] { return board.count_entries("task") == 1; }));
  fs::remove(path("service"));
  relay.recover();
  finish();
  EXPECT_GT(report()["complete_stacks"], 0.8);
}

TEST_F(Outage, ABinaryThatIsOnItsWayArrivesWhole) {
  const std::string binary = path("large");
  fs::copy(stripped_workloads() + "/gateway", binary);
  std::string bytes = read_file(binary);
  for (size_t i = 0; i < 1 << 20; ++i) bytes += std::to_string(i);
  write_file(binary, bytes);
  const auto dial = [this](const std::string& = {}, const std::stop_token& = {}) {
    return host::link::Transport::dial(host::link::parse_board_address(relay.address()));
  };
  host::link::AgentLink link(dial(), "board", kAgentToken, 8s,
                             {.patience = 60s, .note = [](std::string_view) {}}, dial);
  size_t outages = 0;
  link.on_state_change([&](host::link::LinkState state) {
    outages += state == host::link::LinkState::kDown;
    relay.recover();
  });
  wire::Request request;
  request.mutable_list_binaries()->mutable_target()->add_command(binary);
  const wire::Reply list = link.ask(request, wire::Reply::kTargetBinaries);
  const auto& binaries = list.target_binaries().binaries();
  const auto large = std::ranges::find(binaries, binary, &wire::Binary::path);
  ASSERT_NE(large, binaries.end());

  request.mutable_fetch_binary()->set_binary_id(large->id());
  link.send(request);
  std::string fetched;
  for (size_t chunks = 1; fetched.size() < bytes.size(); ++chunks) {
    fetched += std::get<wire::Reply>(link.receive(60s)).binary_chunk().data();
    if (chunks % 30 == 0) relay.hang_up();
  }
  EXPECT_TRUE(fetched == bytes);
  EXPECT_GE(outages, 2U);
}

TEST_F(Outage, WhatPiledUpDoesNotCountAsASlowLink) {
  flood_during_outage("16M");
  finish();
  EXPECT_EQ(Transcript(read_file(path("run.flame"))).lost[wire::Lost::CAUSE_LINK_SLOW], 0U);
  EXPECT_GT(fs::file_size(path("run.flame")), 256 << 10);  // All that a slow link may hold.
}

TEST_F(Outage, ACommandNeverWaitsForItsOutputToBeTaken) {
  start("until [ -e go ]; do sleep 0.1; done; head -c 30000000 /dev/zero | tr '\\0' x; echo",
        {"--reconnect-memory", "1M"});
  const uint64_t before_kb = board.anonymous_kb();
  relay.fall_silent();
  host().wait_for_line("is down");
  write_file(path("go"), "");
  EXPECT_TRUE(eventually([&] { return fs::exists(path("done")); }));
  EXPECT_LT(board.anonymous_kb(), before_kb + 8000);
  relay.recover_half_open();
  EXPECT_THAT(finish().err, HasSubstr("bytes of the command's output were dropped"));
}

TEST_F(Outage, SamplesBeyondTheMemoryAreCountedWithTheirTimesButMappingsAreKept) {
  flood_during_outage("1K");
  EXPECT_THAT(finish().err, HasSubstr("raise --reconnect-memory"));

  const Transcript recording(read_file(path("run.flame")));
  EXPECT_NO_THROW(recording.binary("latecomer"));
  uint64_t shed = 0;
  uint64_t after_ns = recording.header().start_ns();
  for (size_t i = 0; i < recording.records.size(); ++i) {
    const wire::Lost& lost = recording.records[i].lost();
    if (lost.cause() != wire::Lost::CAUSE_LINK_SLOW) continue;
    shed += lost.count();
    EXPECT_GE(lost.first_ns(), after_ns);
    EXPECT_GE(after_ns = lost.last_ns(), lost.first_ns());
    EXPECT_LE(lost.last_ns(), recording.times_ns[i]);
  }
  EXPECT_GT(shed, 0U);
  EXPECT_GE(report()["lost"], shed);
}

TEST_F(Outage, AnotherHolderOfTheTokenCannotResume) {
  start(kLightService);
  relay.hang_up();
  host().wait_for_line("is down");
  for (const std::string& secret :
       {std::string(), std::string(26, 'a'), std::string(kAgentToken)}) {
    wire::Request request;
    request.mutable_hello()->set_version(base::kProtocolVersion);
    request.mutable_hello()->mutable_resume()->set_secret(secret);
    Caller other(board.port);
    other.say_hello();
    other.finish_handshake();
    other.write(wire::preamble() + wire::control_packet(request.SerializeAsString()));
    other.read_until([&] { return !other.heard.failure.empty(); });
    EXPECT_THAT(other.heard.failure, HasSubstr("no such recording to resume"));
    EXPECT_TRUE(other.heard.records.empty());
  }
  relay.recover();
  host().wait_for_line("is back after");
  finish();
}

TEST_F(Outage, BothEndsGiveUpAfterTheTime) {
  start(kLightService, {"--reconnect-for", "1s"});
  std::this_thread::sleep_for(4s);  // The pauses of a sound link are no outage.
  ASSERT_TRUE(host().running()) << host().err();
  relay.hang_up();
  const RunResult result = host().wait();
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("stayed away for 1 s (--reconnect-for allows more)"));
  expect_board_left_alone();
  EXPECT_FALSE(fs::exists(path("done")));
}

// In these, a wait that took the default two minutes would pass the tests' limit of one.

TEST_F(Outage, CtrlCEndsItWithWhatHasArrived) {
  start(kLightService);
  relay.fall_silent();
  host().wait_for_line("is down");
  host().signal(SIGINT);
  const RunResult result = host().wait();
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("ended while the link"));
  EXPECT_TRUE(fs::exists(path("run.html")));
  relay.recover();  // The host's farewell was held up too.
  expect_board_left_alone();
}

TEST_F(Outage, AHostThatIsKilledAfterResumingLeavesNothing) {
  start(kLightService);
  relay.recover_half_open();
  host().wait_for_line("is back after");
  host().signal(SIGKILL);
  expect_board_left_alone();
}

TEST_F(Outage, ADeadAgentIsNotWaitedFor) {
  start(kLightService, {}, board.address());
  board.agent.signal(SIGKILL);
  const RunResult result = host().wait();
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("the board was reset, or its agent has ended"));
}

TEST_F(Outage, ARestartedAgentIsNotWaitedFor) {
  start(kLightService);
  board.agent.signal(SIGKILL);
  board.agent.wait();
  const Process again({flameagent_path(), "--listen", board.address()}, board.options());
  const RunResult result = host().wait();
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("no longer has this recording"));
}

TEST_F(Outage, TopAndStatResumeToo) {
  for (const char* command : {"top", "stat"}) {
    fs::remove(path("stop"));
    Process host({flamehost_path(), command, relay.address(), "--", "sh", "-c",
                  std::string("echo be''gun; ") + kLightService},
                 board.options());
    host.wait_for_line("begun");
    relay.hang_up();
    host.wait_for_line("is down");
    relay.recover();
    host.wait_for_line("is back after");
    write_file(path("stop"), "");
    const RunResult result = host.wait();
    EXPECT_EQ(result.status, 0) << result;
  }
}

}  // namespace
}  // namespace flame::test
