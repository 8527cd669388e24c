// connect --keep, and pack of its pieces.

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/agent/support/relay.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Keep : public testing::Test {
 protected:
  static std::string incidents() { return stripped_workloads() + "/incidents"; }

  static Arguments connect(const std::string& board, const Arguments& flags) {
    Arguments all = {flamehost_path(),
                     "connect",
                     board,
                     "-o",
                     "p.flame",
                     "-s",
                     unstripped_workloads() + "/incidents"};
    all.insert(all.end(), flags.begin(), flags.end());
    return all;
  }

  std::string output(const Arguments& arguments) const {
    const RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  nlohmann::json report(const std::string& file) const {
    return nlohmann::json::parse(output({"report", file, "--json"}));
  }

  static std::string piece(int number) { return "p-" + std::to_string(number) + ".flame"; }

  Workstation user;
};

TEST_F(Keep, EachPieceGetsItsNamesItsPageAndALine) {
  const RunResult result = run(connect("local", {"--keep", "10s", "--trigger", "span:frame>350ms",
                                                 "--", incidents(), "stall", "0.5", "0"}),
                               user.options());
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, ContainsRegex("p-1.flame: span:frame>350ms fired at .* UTC.*"
                                        "exited with status 0.*hottest function is spin"));
  EXPECT_THAT(output({"report", "p-1.flame"}), ContainsRegex("Trigger at [0-9.]+ s: span:frame"));
  EXPECT_THAT(output({"export", "p-1.flame"}), HasSubstr("late_frame"));
  EXPECT_THAT(read_file(user.home() / "p-1.html"), HasSubstr("span:frame>350ms fired"));
  EXPECT_FALSE(std::filesystem::exists(user.home() / "p.flame"));
}

TEST_F(Keep, PackJoinsOverlappingPiecesInOrderAndCountsNothingTwice) {
  Process host(connect("local", {"--keep", "1m", "--", incidents(), "none", "600", "0"}),
               user.options());
  host.wait_for_line("started");
  for (int number = 1; number <= 3; ++number) {
    host.signal(SIGUSR2);
    host.wait_for_line(piece(number) + ": ");
  }
  host.signal(SIGINT);
  ASSERT_EQ(host.wait().status, 0);
  output({"pack", piece(3), piece(1), piece(2), piece(1), "-o", "all.flame"});

  // All that was recorded is still kept at the last, so that piece has each sample once.
  const auto count_samples = [&](const std::string& file) {
    return report(file).at("samples").get<size_t>();
  };
  const nlohmann::json all = report("all.flame");
  EXPECT_EQ(all.at("samples"), count_samples(piece(3)));
  EXPECT_GT(count_samples(piece(1)), 0U);
  ASSERT_EQ(all.at("triggers").size(), 3U) << all.at("triggers");
  EXPECT_LT(all.at("triggers")[0].at("time_s"), all.at("triggers")[1].at("time_s"));
  EXPECT_LT(all.at("triggers")[1].at("time_s"), all.at("triggers")[2].at("time_s"));
}

TEST_F(Keep, PackFollowsBlocksFromOnePieceIntoTheNext) {
  const std::string sessions = std::filesystem::path(incidents()).replace_filename("sessions");
  Process host(connect("local", {"--keep", "1m", "--alloc", "--", sessions, "3"}), user.options());
  host.wait_for_line("saves the last");
  std::this_thread::sleep_for(std::chrono::seconds(1));
  host.signal(SIGUSR2);
  ASSERT_EQ(host.wait().status, 0);
  output({"pack", piece(1), piece(2), "-o", "all.flame"});
  const auto heap_bytes = [&](const std::string& file) {
    return nlohmann::json::parse(output({"report", file, "--view", "heap", "--json"}))
        .at("total")
        .get<double>();
  };
  EXPECT_GT(heap_bytes(piece(1)), 0);
  EXPECT_NEAR(heap_bytes("all.flame") / heap_bytes(piece(2)), 1, 0.05);
}

TEST_F(Keep, ACrashLoopGivesFewFiles) {
  const std::string name = "loop-" + std::to_string(getpid());
  std::filesystem::copy_file(incidents(), user.home() / name);
  Process agent({flameagent_path(), "record", "--keep", "1m", "--name", name, "-o", "p.flame"},
                user.options());
  agent.wait_for_line("waits for one");
  for (int exits = 0; exits < 7; ++exits) run({user.home() / name, "none", "0.1", "0"});
  agent.signal(SIGINT);
  EXPECT_EQ(agent.wait().status, 0);
  EXPECT_TRUE(std::filesystem::exists(user.home() / piece(1)));
  EXPECT_FALSE(std::filesystem::exists(user.home() / piece(5)));
}

TEST_F(Keep, MaxSizeHoldsForThePagesToo) {
  Process host(connect("local", {"--keep", "1s", "--max-size", "400K", "--", incidents(), "none",
                                 "600", "0"}),
               user.options());
  host.wait_for_line("started");
  for (int number = 1; number <= 6; ++number) {
    host.signal(SIGUSR2);
    host.wait_for_line(piece(number) + ": ");
    uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(user.home().path())) {
      if (file.is_regular_file()) bytes += file.file_size();
    }
    EXPECT_LE(bytes, 400U << 10);
  }
  EXPECT_TRUE(std::filesystem::exists(user.home() / "p-6.html"));
  EXPECT_FALSE(std::filesystem::exists(user.home() / "p-1.html"));
  EXPECT_FALSE(std::filesystem::exists(user.home() / piece(1)));
}

TEST_F(Keep, ASignalToTheAgentDuringAnOutageLosesNoPiece) {
  const RunOptions options =
      user.options({.environment = {{"FLAME_TOKEN", "a-token-of-enough-letters"}}});
  Process agent({flameagent_path(), "--listen", "127.0.0.1:0"}, options);
  const std::string line = agent.wait_for_line("listening on");
  Relay relay(static_cast<uint16_t>(std::stoi(line.substr(line.rfind(':') + 1))));
  Process host(connect(relay.address(), {"--keep", "1m", "--", incidents(), "none", "600", "0"}),
               options);
  host.wait_for_line("started");
  relay.hang_up();
  host.wait_for_line("is down");
  agent.signal(SIGUSR2);
  relay.recover();
  EXPECT_THAT(host.wait_for_line("p-1.flame: "), HasSubstr("SIGUSR2 fired"));
  EXPECT_THAT(output({"export", "p-1.flame"}), HasSubstr("start_up"));
}

TEST_F(Keep, FollowsANameThatStartsLaterAndAgain) {
  const std::string name = "svc-" + std::to_string(getpid());
  std::filesystem::copy_file(incidents(), user.home() / name);
  Process host(connect("local", {"--keep", "1m", "--name", name}), user.options());
  host.wait_for_line("waits for one");
  for (int number = 1; number <= 2; ++number) {
    Process service({user.home() / name, "none", "2.5", "0"});
    EXPECT_THAT(host.wait_for_line(piece(number) + ": "),
                HasSubstr("process " + std::to_string(service.pid()) + " (" + name +
                          ") exited with status 0"));
  }
  EXPECT_THAT(output({"export", "p-2.flame"}), HasSubstr("poll_inputs"));
}

TEST_F(Keep, Sigusr2EndsNoRecordingWithoutIt) {
  Process host(connect("local", {"--", incidents(), "none", "1", "0"}), user.options());
  Process agent({flameagent_path(), "record", "-o", "a.flame", "--", incidents(), "none", "1", "0"},
                user.options());
  for (Process* each : {&host, &agent}) {
    each->wait_for_line("started");
    each->signal(SIGUSR2);
  }
  EXPECT_EQ(host.wait().status, 0);
  EXPECT_EQ(agent.wait().status, 0);
  EXPECT_TRUE(report("p.flame").at("triggers").empty());
}

TEST_F(Keep, RefusesWhatCouldNotWork) {
  const auto refusal = [&](const Arguments& arguments, int status) {
    const RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, status) << result;
    return result.err;
  };
  EXPECT_THAT(refusal({"connect", "local", "--keep", "5s", "--live"}, 2), HasSubstr("--live"));
  EXPECT_THAT(refusal({"top", "local", "--keep", "5s"}, 2), HasSubstr("use connect"));
  EXPECT_THAT(refusal({"stat", "local", "--keep", "5s"}, 2), HasSubstr("--keep"));
  EXPECT_THAT(refusal({"connect", "local", "--keep", "5s", "--trigger", "rss>1G"}, 2),
              HasSubstr("the whole system has no RSS"));
  EXPECT_THAT(
      refusal({"connect", "local", "--keep", "5s", "--trigger", "cpu>800000", "--", "true"}, 1),
      HasSubstr("could never fire"));
}

}  // namespace
}  // namespace flame::test
